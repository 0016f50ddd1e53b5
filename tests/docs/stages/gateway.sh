mkdir ~/.cursor mail
echo '[{"name": "send", "inputSchema": {"type": "object", "properties": {"to": {"type": "string"}}}}]' > mail/tools.json
echo '{"mcpServers": {"mail": {"command": "python", "args": ["'"$CHECKOUT/tests/support/mcp_server.py"'", "'"$PWD/mail"'"]}}}' > ~/.cursor/mcp.json
