"""What is asked of landings afterwards: which one a commit came from, and the commit that undoes one."""
