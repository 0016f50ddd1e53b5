ID=$(remit wish add "Learn Portuguese" --json | field "['id']")
