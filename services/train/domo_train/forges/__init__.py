"""Speaks to forges: GitHub, Gitea and Forgejo, behind one interface."""
