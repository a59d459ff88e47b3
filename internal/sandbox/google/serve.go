package gcpsim

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// request is a call, with the parameters of both its path and its query.
type request struct {
	url.Values
	decoder
	action string
	body   []byte
}

var (
	googlePath    = sim.LazyRegexp(`^/(v1|v1beta1|compute/\w+)/projects/`)
	readingAction = sim.LazyRegexp(`\.(get|list|aggregatedList|wait)|^GET `)
	bearerToken   = sim.LazyRegexp(`^Bearer \S`)
)

// Serves reports whether the path belongs to GKE, Compute Engine or the Cloud Billing Catalog.
func (c *Cloud) Serves(r *http.Request) bool {
	return googlePath().MatchString(r.URL.Path) || r.URL.Path == skusPath
}

// ServeHTTP answers one call.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req, handle, refusal := parse(r)
	call := sandbox.Call{Service: "container", Action: req.action, Writes: !readingAction().MatchString(req.action), Params: req.Values}
	if strings.HasPrefix(r.URL.Path, "/compute/") {
		call.Service = "compute"
	} else if r.URL.Path == skusPath {
		call.Service = "cloudbilling"
	}

	exchange := sandbox.Exchange{Action: req.action, Method: r.Method, URL: r.URL.RequestURI(), Request: req.body, Status: http.StatusOK}
	err := c.Do(r.Context(), call, func() (err error) {
		if refusal != nil {
			return refusal
		}
		c.update(func(w *world) {
			var result any
			if earlier := w.requests[req.Get("requestId")]; earlier != nil {
				result = earlier.computeView()
			} else if result, err = handle(w, req); err != nil {
				return
			}
			exchange.Reply = encode(result) // Under the lock: a result may point into live state.
		})
		return err
	})
	dropped := errors.Is(err, sandbox.ErrDropReply)
	if dropped {
		exchange.Status, exchange.Reply = 0, nil
	} else if err != nil {
		failure := translate(err)
		if call.Service == "compute" && errors.Is(err, sandbox.ErrThrottled) {
			failure = &sandbox.Error{Status: http.StatusForbidden, Code: "rateLimitExceeded", Message: "Rate Limit Exceeded"}
		}
		exchange.Status, exchange.Reply = failure.Status, encode(errorBody(failure))
	}
	c.exchanges.Add(exchange, sim.MaxExchanges)
	if dropped {
		panic(http.ErrAbortHandler) // This is how net/http cuts a connection.
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(exchange.Status)
	_, _ = w.Write(exchange.Reply) // A client that has left needs no answer.
}

// parse names the request's action even when it refuses the request.
func parse(r *http.Request) (req request, handle handler, err error) {
	req = request{Values: r.URL.Query(), action: r.Method + " " + r.URL.Path}
	if req.body, err = io.ReadAll(r.Body); err != nil {
		return req, nil, err
	}
	route, params := findRoute(req.action)
	if route == nil {
		return req, nil, notModelled("the call " + req.action)
	}
	for name, value := range params {
		req.Set(name, value)
	}
	req.action, req.beta = route.action, req.Get("version") == "v1beta1"

	if !bearerToken().MatchString(r.Header.Get("Authorization")) {
		return req, nil, failure("UNAUTHENTICATED", "Request is missing required authentication credential. Expected OAuth 2 access token.")
	}
	for name := range r.URL.Query() {
		if !slices.Contains(route.query, name) {
			return req, nil, notModelled("the parameter " + name + " of " + req.action)
		}
	}
	return req, route.handle, req.checkParameters()
}

var uuid = sim.LazyRegexp(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (r request) checkParameters() error {
	project, location, id := r.Get("project"), r.Get("location"), r.Get("requestId")
	knownLocation := location == Region || slices.Contains(zones, location) || location == "-" && r.action == "operations.list"
	switch {
	case r.Has("project") && project != Project && project != ProjectNumber:
		return failure("PERMISSION_DENIED", "Permission denied on resource project %s.", project)
	case r.Has("zone") && !slices.Contains(zones, r.Get("zone")):
		return invalidField("zone", r.Get("zone"), "Unknown zone.")
	case r.Has("region") && r.Get("region") != Region:
		return invalidField("region", r.Get("region"), "Unknown region.")
	case r.Has("location") && !knownLocation:
		return invalid("Location %q does not exist.", location)
	case r.Has("requestId") && (!uuid().MatchString(id) || strings.Trim(id, "0-") == ""):
		return invalidField("requestId", id, "Must be a valid UUID other than zero.")
	}
	return nil
}
