package api

// Upstreams are stored as parameters, but no link runs for them yet.
var federationRoutes = []route{
	{"GET", "federation-links", monitoring, (*request).listNothing},
	{"GET", "federation-links/{vhost}", monitoring, (*request).listNothing},
}
