// The gateway's values. `ctx.values` holds the environment's values, and the last expression is the result.
let routes = #{};
for team in ctx.values.routes.keys() {
    routes[`${team}.${ctx.values.domain}`] = `${ctx.values.routes[team]}.${team}.svc`;
}
#{ routes: routes }
