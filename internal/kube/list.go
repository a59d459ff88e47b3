package kube

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/poolwright/poolwright/internal/protobuf"
)

const (
	// pageSize is kubectl's.
	pageSize = 500
	// laterPages is how many times as large the pages after the first are. For each page etcd counts all the objects
	// that are left, so few are much the quicker in a large cluster. Their objects are decoded as they arrive.
	laterPages = 4
)

// BindPlanRole is the fix for a refused list. Users try the built-in role view first, which cannot list nodes or volumes.
const BindPlanRole = "apply deploy/rbac/plan.yaml, and bind its read-only ClusterRole poolwright-plan"

// listAll returns a resource's objects, slimmed, or an error for users to read.
func listAll[T object](ctx context.Context, c *Client, s source[T], fieldSelector string) ([]T, error) {
	items, _, err := listPages(ctx, c, s, fieldSelector)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w; %s", c.explain("list "+string(s.resource), err), BindPlanRole)
	case err != nil:
		return nil, c.explain("list "+string(s.resource), err)
	}
	return items, nil
}

// listPages also returns the list's resource version. The objects may be those of an earlier list, and must not be modified.
func listPages[T object](ctx context.Context, c *Client, s source[T], fieldSelector string) (items []T, version string, err error) {
	d := newDecoder[T](c)
	if fieldSelector == "" {
		d.earlier = cachedObjects[T](c, s.resource)
	}
	err = againIfExpired(func() (err error) {
		items, version, err = d.list(ctx, s, fieldSelector)
		return err
	})
	if err == nil && fieldSelector == "" {
		last := slices.Clone(items)
		c.cache.Store(s.resource, func() []T { return last })
	}
	return items, version, err
}

// againIfExpired begins a list anew if it has outlasted its token. The error
// offers another token to go on with, but the pages would then be of different moments.
func againIfExpired(list func() error) error {
	if err := list(); !apierrors.IsResourceExpired(err) {
		return err
	}
	return list()
}

// list asks for each page as soon as it has the token, so that the server makes one while the last is decoded.
func (d *decoder[T]) list(ctx context.Context, s source[T], fieldSelector string) (items []T, version string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open := func(token string) (*page, error) {
		options := metav1.ListOptions{Limit: pageSize, FieldSelector: fieldSelector, Continue: token}
		if token != "" {
			options.Limit *= laterPages
		}
		return openStream(ctx, func() (*page, error) { return s.open(ctx, options) })
	}
	current, err := open("")
	for err == nil {
		var next *page
		var ahead errgroup.Group
		if token := current.Continue; token != "" {
			ahead.Go(func() (err error) {
				next, err = open(token)
				return err
			})
		}
		if items, err = d.appendPage(items, current); err != nil {
			cancel()
		}
		if err = cmp.Or(err, ahead.Wait()); err == nil && next == nil {
			return items, current.ResourceVersion, nil
		}
		current = next
	}
	return nil, "", err
}

// page is one reply to a list. Its objects are either decoded, or still to come.
type page struct {
	metav1.ListMeta
	decoded []runtime.Object
	stream  *protobuf.List
	close   func()
}

func (s source[T]) open(ctx context.Context, options metav1.ListOptions) (p *page, err error) {
	limit := callTimeout
	if options.Continue != "" {
		limit *= 2 * laterPages // Its body is not read until the page before it has been.
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer func() {
		if p == nil || p.stream == nil {
			cancel()
		}
	}()
	if s.rest == nil {
		return decodedPage(s.list(ctx, options))
	}
	response, err := s.rest.Get().Resource(string(s.resource)).VersionedParams(&options, scheme.ParameterCodec).
		SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).Stream(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = response.Close() })
	body := bufio.NewReader(response)
	if !protobuf.IsReply(body) { // Some proxies speak only JSON.
		return decodedPage(s.decodeJSON(body))
	}
	stream, err := protobuf.OpenList(body)
	if err != nil {
		return nil, err
	}
	return &page{ListMeta: stream.ListMeta, stream: stream, close: cancel}, nil
}

func (s source[T]) decodeJSON(body io.Reader) (runtime.Object, error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	list := s.newList()
	return list, decodeList(text, list)
}

// decodeList does not let an empty reply or a proxy's message pass for a list with nothing in it.
func decodeList(text []byte, list any) error {
	var header metav1.TypeMeta
	if err := json.Unmarshal(text, &header); err != nil || !strings.HasSuffix(header.Kind, "List") {
		return errors.New("its reply is not a list")
	}
	if err := json.Unmarshal(text, list); err != nil {
		return fmt.Errorf("its reply cannot be read: %w", err)
	}
	return nil
}

func decodedPage(reply runtime.Object, err error) (*page, error) {
	if err != nil {
		return nil, err
	}
	list := reply.(metav1.ListInterface)
	p := &page{ListMeta: metav1.ListMeta{Continue: list.GetContinue(), ResourceVersion: list.GetResourceVersion()}}
	return p, meta.EachListItem(reply, func(item runtime.Object) error {
		p.decoded = append(p.decoded, item)
		return nil
	})
}
