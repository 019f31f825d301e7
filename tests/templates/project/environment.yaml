s: hello
e: ""
n: 3
f: 1.5
big: 12345678.0
nul: null
t: true
l: [1, two, 3.5]
m: {b: 2, a: {x: 1}}
maps: [{k: 1}, {k: 2}]
holes: [null, a]
none: []
blank: {}
day: 2024-02-29
moment: 2024-07-04T15:04:05.12+02:00
ports: {"80": http, "443": https, "true": "on"}
