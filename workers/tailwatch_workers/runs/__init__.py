"""Runs. steps/ drives them, kinds/ says what each does, and these modules serve both."""
