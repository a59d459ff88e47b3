package kube

import (
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// fastGzip unpacks replies in half the time of the standard library, and that is the largest part of reading a list.
//
// Package gzhttp will not do. A cancelled list or watch closes its body in the middle
// of a read, and gzhttp then gives the reader that is still in use to another reply.
type fastGzip struct{ next http.RoundTripper }

func (t fastGzip) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := t.next.RoundTrip(request)
	if err == nil && strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
		response.Body, response.ContentLength, response.Uncompressed = &gzipBody{ReadCloser: response.Body}, -1, true
	}
	return response, err
}

// gzipBody leaves gzip's header until the first read, since a watch may send nothing for long.
type gzipBody struct {
	io.ReadCloser
	unpacked *gzip.Reader
	err      error
}

func (b *gzipBody) Read(into []byte) (int, error) {
	if b.unpacked == nil && b.err == nil {
		b.unpacked, b.err = gzip.NewReader(b.ReadCloser)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.unpacked.Read(into)
}
