{{ fail "a library renders nothing" }}
