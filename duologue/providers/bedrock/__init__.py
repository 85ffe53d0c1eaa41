"""Models and agents on Amazon Bedrock."""
