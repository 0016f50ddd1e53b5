model_calls write_file '{"path": "notes.md", "content": "Tea."}'
TASK=$(remit run "Write notes.md" --json | field "['task']")
