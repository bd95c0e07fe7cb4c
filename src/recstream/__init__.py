"""Write machine-learning datasets record by record, in fixed memory."""
