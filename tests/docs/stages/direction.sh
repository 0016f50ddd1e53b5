git init -q
echo 'print("Hello")' > shop.py
git add shop.py
git -c user.name=Owner -c user.email=owner@example.com commit -qm "Begin"
