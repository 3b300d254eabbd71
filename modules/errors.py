class UserError(Exception):
    """A fault that the user can fix. The command line prints its message without a traceback."""
