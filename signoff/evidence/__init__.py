"""What a run found and what people signed, as frozen models."""
