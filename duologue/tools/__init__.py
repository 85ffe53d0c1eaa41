"""What a persona can do and look up: tool servers, mock tools, documents and attachments."""
