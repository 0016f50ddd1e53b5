model_calls run_command '{"command": "true"}'
remit run "Try a command" --json || [ $? = 3 ]
