"""Records real agents on a scripted model, and checks what chatledger reads from their logs."""
