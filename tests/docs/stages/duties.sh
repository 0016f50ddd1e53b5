mkdir shop
echo tea,3 > shop/prices.csv
