package awssim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// request is a call whose parameters are not yet decoded.
type request struct {
	id     string
	action string
	caller *principal
	params url.Values // from the form, or from the path and query
	body   []byte     // JSON
}

// decode fills the struct that into points to.
func (r request) decode(into any) error {
	if err := decodeForm(r.params, into); err != nil || len(r.body) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return notModelled(fmt.Sprintf("this request body (%v)", err))
	}
	return nil
}

// protocol is one of AWS's wire formats.
type protocol interface {
	parse(r *http.Request) (request, error)
	encode(req request, result any) ([]byte, error)
	encodeError(req request, err *sandbox.Error) []byte
	contentType() string
}

// formProtocol is what the two Query protocols share.
type formProtocol struct{}

func (formProtocol) contentType() string { return "text/xml" }

func (formProtocol) parse(r *http.Request) (request, error) {
	if err := r.ParseForm(); err != nil {
		return request{}, fail("MalformedQueryString", "The request is not a valid form.")
	}
	req := request{action: r.Form.Get("Action"), params: r.Form}
	req.params.Del("Action")
	req.params.Del("Version")
	return req, nil
}

type ec2Query struct{ formProtocol }

func (ec2Query) encode(req request, result any) ([]byte, error) {
	out := bytes.NewBufferString(xml.Header)
	fmt.Fprintf(out, "<%sResponse><requestId>%s</requestId>", req.action, req.id)
	ec2Style.writeFields(out, reflect.ValueOf(result))
	fmt.Fprintf(out, "</%sResponse>", req.action)
	return out.Bytes(), nil
}

func (ec2Query) encodeError(req request, err *sandbox.Error) []byte {
	type detail struct{ Code, Message string }
	return encodeXML("Response", struct {
		Errors    []detail `xml:"Errors>Error"`
		RequestID string   `xml:"RequestID"`
	}{[]detail{{err.Code, err.Message}}, req.id})
}

type awsQuery struct{ formProtocol }

func (awsQuery) encode(req request, result any) ([]byte, error) {
	out := bytes.NewBufferString(xml.Header)
	fmt.Fprintf(out, "<%sResponse>", req.action)
	queryStyle.write(out, req.action+"Result", reflect.ValueOf(result))
	fmt.Fprintf(out, "<ResponseMetadata><RequestId>%s</RequestId></ResponseMetadata></%sResponse>", req.id, req.action)
	return out.Bytes(), nil
}

func (awsQuery) encodeError(req request, err *sandbox.Error) []byte {
	type detail struct{ Type, Code, Message string }
	return encodeXML("ErrorResponse", struct {
		Error     detail
		RequestID string
	}{detail{"Sender", err.Code, err.Message}, req.id})
}

func encodeXML(name string, v any) []byte {
	out := bytes.NewBufferString(xml.Header)
	queryStyle.write(out, name, reflect.ValueOf(v))
	return out.Bytes()
}

// jsonProtocol is what the two JSON protocols share.
type jsonProtocol struct{}

func (jsonProtocol) encode(_ request, result any) ([]byte, error) { return json.Marshal(result) }

func (jsonProtocol) encodeError(_ request, err *sandbox.Error) []byte {
	body, _ := json.Marshal(map[string]string{"__type": err.Code, "message": err.Message}) // Strings always encode.
	return body
}

type awsJSON struct{ jsonProtocol }

func (awsJSON) contentType() string { return "application/x-amz-json-1.1" }

func (awsJSON) parse(r *http.Request) (request, error) {
	_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	body, err := io.ReadAll(r.Body)
	return request{action: action, body: body}, err
}

// restJSON finds the action from routes such as "GET /clusters/{name}".
type restJSON struct {
	jsonProtocol
	actions map[string]string
}

func (restJSON) contentType() string { return "application/json" }

func (p restJSON) parse(r *http.Request) (request, error) {
	line := r.Method + " " + r.URL.EscapedPath() // An ARN in the path holds slashes.
	req := request{params: r.URL.Query()}
	for i, key := range req.params["tagKeys"] { // The one list in a query, which decodeForm needs numbered.
		req.params.Set(fmt.Sprint("tagKeys.", i+1), key)
	}
	req.params.Del("tagKeys")
	for route, action := range p.actions {
		if params, ok := sim.MatchRoute(route, line); ok {
			req.action = action
			for name, escaped := range params {
				text, _ := url.PathUnescape(escaped) // The server has already parsed the path.
				req.params.Set(name, text)
			}
		}
	}
	req.action = cmp.Or(req.action, line)
	var err error
	req.body, err = io.ReadAll(r.Body)
	return req, err
}
