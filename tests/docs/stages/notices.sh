printf -- '---\nevery: 1h\n---\nSay what is new.\n' > news.md
remit duty add news.md
remit duty tick
ID=$(remit notices --json | field "[0]['id']")
