model_calls write_file '{"path": ".envrc", "content": "export A=1"}'
ID=$(remit run "Set up the folder" --json | field "['approvals'][0]['id']")
