remit shadow add write_file
model_calls write_file '{"path": "digest.txt", "content": "News."}'
TASK=$(remit run "Write a digest" --json | field "['task']")
