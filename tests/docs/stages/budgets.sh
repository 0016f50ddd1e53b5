model_calls list_files '{}'
TASK=$(remit run "Audit the invoices" --max-steps 1 --json | field "['task']")
