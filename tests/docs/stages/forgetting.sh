ID=$(remit remember "The spare key is under the geranium" | field "['id']")
WORDS=geranium
# The page gives its own consent, and a unique prefix of an id is enough.
CONSENT=c_
