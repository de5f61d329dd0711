"""Starting, checking and stopping the program under test and its helpers."""
