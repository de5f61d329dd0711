"""What an operator uses: monitoring, the doctor, backups and key rotation."""
