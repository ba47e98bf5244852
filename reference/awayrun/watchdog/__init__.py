"""The night: recover, launch, settle, close out."""
