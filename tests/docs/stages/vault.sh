echo not-a-real-token > token.txt
