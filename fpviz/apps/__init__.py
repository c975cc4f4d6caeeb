"""What people use: the command line, the dashboard, lessons and the recorder. No numerics."""
