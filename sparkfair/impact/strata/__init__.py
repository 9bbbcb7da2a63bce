"""Impact among people of the same job, branch or product."""
