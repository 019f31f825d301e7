limits: {cpu: 1, memory: 2}
exports: {ports: {web: {port: 8080, admin: 9090}}}
global: {db: {auth: {password: none}}, own: store}
volume: {enabled: true}
