"""What a reviewer adds to a result: corrections by hand, and approvals."""
