"""The request and response bodies that several route modules share."""
