"""The launcher behind `domo up`: private servers and every service, under one home folder."""
