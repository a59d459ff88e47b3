// Package googleprice works out Compute Engine's prices from the Cloud Billing Catalog. It speaks plain JSON, since
// it makes one call and keeps a few fields.
package googleprice

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/price"
)

const (
	name = "Google's Cloud Billing Catalog"
	// skusPath lists all of Compute Engine, in every region. There is no filter.
	skusPath = "/v1/services/6F81-5844-456A/skus"
	// pageSize is a fifth of the most, so that even a short run gets some pages.
	pageSize = "1000"
	fields   = "nextPageToken,skus(description,serviceRegions,category/usageType,pricingInfo/pricingExpression(usageUnit,tieredRates))"

	maxPages     = 1000
	maxPageBytes = 32 << 20
	// partLifetime bounds how far apart the pages of one reading may be, since the catalog shifts between them.
	partLifetime = 24 * time.Hour
)

// Options say how to reach the catalog.
type Options struct {
	// Endpoint is empty for Google's own.
	Endpoint string
	// SignIn returns a client that adds credentials. It is called only if a page is needed.
	SignIn func(context.Context) (*http.Client, error)
	// Caller tells these credentials from others.
	Caller string
	Cache  *price.Cache
}

// New returns the source for all of Google's machines.
func New(options Options) price.Source {
	options.Endpoint = cmp.Or(strings.TrimRight(options.Endpoint, "/"), "https://cloudbilling.googleapis.com")
	return &source{Options: options}
}

type source struct {
	Options

	mu      chanlock.Mutex
	reading *reading
	failed  error
}

// reading is the catalog as far as it has been read. It is stored after each page, because the whole takes longer than most plans.
type reading struct {
	Begun time.Time `json:"begun"`
	Rates rates     `json:"rates"`
	// Next is the token of the next page.
	Next     string `json:"next,omitempty"`
	Complete bool   `json:"complete,omitempty"`
}

// Describe implements price.Source.
func (s *source) Describe() price.Description {
	return price.Description{Name: name, Scope: "google machines " + s.Endpoint, Caller: s.Caller}
}

// Quotes implements price.Source.
func (s *source) Quotes(ctx context.Context, machines []price.Machine, progress func()) (map[price.Machine]price.Quote, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reading == nil {
		s.reading = new(price.Load[reading](s.Cache, s.key()))
	}
	for _, m := range machines {
		lifetime := m.Lifetime()
		if !s.reading.Complete {
			lifetime = partLifetime
		}
		if s.reading.Rates == nil || !price.Within(lifetime, s.reading.Begun) {
			s.restart()
		}
	}
	// A part is of no use: a later page may have a second rate for a region, or a series' own rate for local SSDs.
	if !s.reading.Complete {
		if s.failed == nil {
			s.failed = s.finish(ctx, progress)
		}
		if s.failed != nil {
			return nil, s.failed
		}
	}
	quotes := map[price.Machine]price.Quote{}
	for _, m := range machines {
		if hourly, known := s.reading.Rates.hourly(m); known {
			quotes[m] = price.Quote{Currency: currency, Hourly: hourly, Time: s.reading.Begun}
		}
	}
	return quotes, nil
}

func (s *source) key() string { return "google catalog " + s.Endpoint }

func (s *source) restart() { s.reading = &reading{Begun: time.Now(), Rates: rates{}} }

var (
	errUnreadable = errors.New("the reply of " + name + " cannot be read")
	errBadRequest = errors.New("the request was refused by " + name)
)

func (s *source) finish(ctx context.Context, progress func()) error {
	client, err := s.SignIn(ctx)
	if err != nil {
		return price.SignedOut("no Google credentials could be loaded; run gcloud auth application-default login")
	}
	for i := range maxPages {
		page, err := s.page(ctx, client, s.reading.Next)
		if errors.Is(err, errBadRequest) && i == 0 && s.reading.Next != "" {
			s.restart() // An earlier run's token has lapsed.
			continue
		}
		if err != nil {
			return err
		}
		for _, sku := range page.SKUs {
			s.reading.Rates.add(sku)
		}
		last := page.NextPageToken == ""
		if last && len(s.reading.Rates) == 0 || !last && page.NextPageToken == s.reading.Next {
			return errUnreadable
		}
		s.reading.Next, s.reading.Complete = page.NextPageToken, last
		price.Store(s.Cache, s.key(), s.reading)
		if progress(); last {
			return nil
		}
	}
	return errUnreadable
}

type skuPage struct {
	SKUs          []sku
	NextPageToken string
}

func (s *source) page(ctx context.Context, client *http.Client, token string) (*skuPage, error) {
	query := url.Values{"currencyCode": {currency}, "pageSize": {pageSize}, "fields": {fields}, "prettyPrint": {"false"}}
	if token != "" {
		query.Set("pageToken", token)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Endpoint+skusPath+"?"+query.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("the endpoint of %s is not a URL", name)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be reached; check the network and the credentials", name)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusBadRequest:
		return nil, errBadRequest
	case http.StatusUnauthorized:
		return nil, fmt.Errorf("%s does not accept the credentials; sign in again", name)
	case http.StatusForbidden:
		return nil, fmt.Errorf("%s denied the request; enable cloudbilling.googleapis.com in the credentials' project", name)
	default:
		return nil, fmt.Errorf("%s answered with status %d", name, response.StatusCode)
	}
	var page skuPage
	if err := json.NewDecoder(io.LimitReader(response.Body, maxPageBytes)).Decode(&page); err != nil {
		return nil, errUnreadable
	}
	return &page, nil
}
