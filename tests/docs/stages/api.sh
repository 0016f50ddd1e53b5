mkdir shop
remit workspace add shop shop
exec 3< <(exec remit serve --port 0 --json)
port=$(head -1 <&3 | field "['port']")
curl() { command curl --fail-with-body --noproxy '*' "${@/localhost:8642/localhost:$port}"; }
