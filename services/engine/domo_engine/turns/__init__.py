"""The engine's side of Agora: its cases, the turns and checks that it asks for, and what it decides."""
