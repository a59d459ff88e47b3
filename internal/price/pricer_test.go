package price_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/price"
)

// service lists small at 0.1 and large at 0.4, and Spot at a quarter of that.
type service struct {
	scope, caller string
	delay         time.Duration
	// paged has it report progress at once.
	paged bool
	err   error
	calls atomic.Int64
}

func (s *service) Describe() price.Description {
	return price.Description{Name: "The list", Scope: s.scope, Caller: s.caller}
}

func (s *service) Quotes(ctx context.Context, machines []price.Machine, progress func()) (map[price.Machine]price.Quote, error) {
	s.calls.Add(1)
	if s.paged {
		progress()
	}
	select {
	case <-time.After(s.delay):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	quotes := map[price.Machine]price.Quote{}
	for _, m := range machines {
		quote := price.Quote{Currency: "USD", Hourly: map[string]float64{"small": 0.1, "large": 0.4}[m.Type], Time: time.Now()}
		if m.Spot {
			quote.Hourly /= 4
		}
		if quote.Hourly > 0 {
			quotes[m] = quote
		}
	}
	return quotes, s.err
}

func (s *service) options(dir string) price.Options {
	options := price.Options{Wait: price.DefaultWait, Open: func(_ context.Context, at price.Service) (price.Source, error) {
		if at.Cloud != catalog.AWS {
			return nil, nil
		}
		return s, nil
	}}
	if dir != "" {
		options.Cache = price.NewCache(dir)
	}
	return options
}

func nodes(types string) (all []plan.Node) {
	for name := range strings.FieldsSeq(types) {
		name, spot := strings.CutPrefix(name, "spot:")
		all = append(all, plan.Node{Cloud: catalog.AWS, Region: "r1", Zone: "r1a", MachineType: name, Spot: spot})
	}
	return all
}

func resource(name, before, after string) plan.Resource {
	return plan.Resource{Name: name, Machines: &plan.Machines{Before: nodes(before), After: nodes(after), AfterKnown: true}}
}

func noAccount(plan.Resource) price.Account { return price.Account{} }

// run is one command.
func run(t *testing.T, options price.Options, resources ...plan.Resource) (p *plan.Plan, notes string, took time.Duration) {
	start, pricer := time.Now(), price.New(t.Context(), options)
	p = &plan.Plan{Resources: slices.Clone(resources)}
	notes = strings.Join(pricer.Price(p, noAccount), "\n")
	pricer.Close()
	return p, notes, time.Since(start)
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCostsAndTheirTotal(t *testing.T) {
	scaled, unsettled := resource("batch", "spot:large small", "spot:large spot:large small"), resource("later", "small", "")
	scaled.Machines.Autoscaled, unsettled.Machines.AfterKnown = true, false
	hosted := resource("hosted", "small", "small")
	hosted.Machines.After[0].BilledBy = "sole-tenant host"
	p, notes, _ := run(t, (&service{}).options(""),
		resource("web", "small small", "large large"), scaled, resource("gone", "large", ""), resource("empty", "", ""),
		plan.Resource{Name: "template"}, resource("odd", "small", "small huge"), resource("odder", "huge", "small"), unsettled, hosted)

	same(t, &plan.Cost{Currency: "USD", Before: 146, After: 584}, p.Resources[0].Cost)
	same(t, &plan.Cost{Currency: "USD", Before: 146, After: 219, Assumptions: []string{
		"autoscaled: 2 nodes now and 3 after, all month", "Spot: 1 node now and 2 after, with the latest Spot prices all month",
	}}, p.Resources[1].Cost)
	same(t, &plan.Cost{Currency: "USD", Before: 292}, p.Resources[2].Cost)
	for _, r := range p.Resources[3:] {
		same(t, nil, r.Cost)
	}
	same(t, &plan.Cost{Currency: "USD", Before: 584, After: 803, Assumptions: []string{
		"leaves out 4 resources whose cost is not known",
	}}, p.Cost)
	same(t, "No cost for odd and 1 other: The list gives no price for huge in r1.\n"+
		"No cost for hosted: machines that are billed by sole-tenant host are not priced. --prices FILE supplies prices.", notes)
}

func TestATotalSaysWhatItLacks(t *testing.T) {
	windows := resource("windows", "small", "small")
	windows.Machines.Before[0].Windows = true
	pricer := price.New(t.Context(), (&service{}).options(""))
	defer pricer.Close()
	p := &plan.Plan{Resources: []plan.Resource{windows, {Name: "unfound", Uncounted: true}}, LeftOut: []plan.LeftOut{{Cluster: "prod"}}}
	same(t, nil, pricer.Price(p, noAccount))
	same(t, []string{"Windows nodes cost the same as Linux ones, without their licences"}, p.Resources[0].Cost.Assumptions)
	same(t, []string{
		"leaves out 1 resource whose cost is not known", "leaves out 1 cluster that could not be planned", "leaves out Windows licences",
	}, p.Cost.Assumptions)
}

func TestTheFileOverridesTheService(t *testing.T) {
	s := &service{}
	options := s.options("")
	options.File = mustRead(t, "small: 0.2\nlarge: {onDemand: 1}\nstandard_d2s_v5: {onDemand: 0.5, spot: 0.1}\nt4: 0.3")
	azure := resource("aks", "Standard_D2s_v5", "spot:Standard_D2s_v5")
	gpu, otherGPU := resource("gpu", "", "small"), resource("l4", "", "small")
	azure.Machines.Before[0].Cloud, azure.Machines.After[0].Cloud = catalog.Azure, catalog.Azure
	gpu.Machines.After[0].GPUs, gpu.Machines.After[0].GPUModel = 2, "t4"
	otherGPU.Machines.After[0].GPUs, otherGPU.Machines.After[0].GPUModel = 1, "l4"
	p, notes, _ := run(t, options, resource("web", "small large", "spot:small"), azure, gpu, otherGPU)
	same(t, &plan.Cost{Currency: "USD", Before: 876, After: 146, Assumptions: []string{
		"Spot nodes cost the same as on-demand ones where the price file gives one price",
	}}, p.Resources[0].Cost)
	same(t, &plan.Cost{Currency: "USD", Before: 365, After: 73, Assumptions: []string{
		"Spot: 0 nodes now and 1 after, with the price file's Spot prices all month",
	}}, p.Resources[1].Cost)
	same(t, &plan.Cost{Currency: "USD", After: 584}, p.Resources[2].Cost)
	same(t, "No cost for l4: the price file has small, but not its attached l4. --prices FILE supplies prices.", notes)
	same(t, 0, s.calls.Load())

	p, _, _ = run(t, options, resource("web", "", "spot:large"))
	same(t, 73, p.Cost.After)
}

func TestTwoCurrenciesAreNeverAdded(t *testing.T) {
	options := (&service{}).options("")
	options.File = mustRead(t, "currency: eur\nsmall: 0.2")
	p, notes, _ := run(t, options,
		resource("a", "small", "small"), resource("b", "small", ""), resource("c", "large", "large"), resource("d", "small", "large"))
	same(t, &plan.Cost{Currency: "EUR", Before: 292, After: 146, Assumptions: []string{
		"leaves out 1 resource whose cost is not known", "leaves out 1 resource priced in USD",
	}}, p.Cost)
	same(t, "No cost for d: some prices are in EUR and some in USD. --prices FILE supplies prices.", notes)
}

func TestNotesAreFew(t *testing.T) {
	var resources []plan.Resource
	for i := range 9 {
		resources = append(resources, resource(fmt.Sprint("pool", i), "", fmt.Sprint("type", i)))
	}
	p, notes, _ := run(t, (&service{}).options(""), resources...)
	if p.Cost != nil || strings.Count(notes, "\n") != 3 || !strings.Contains(notes, "6 more reasons") {
		t.Errorf("got %v and %s", p.Cost, notes)
	}
}

var web = resource("web", "small", "large")

// onFakeClock gives a test a folder for the cache.
func onFakeClock(t *testing.T, test func(t *testing.T, dir string)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) { test(t, dir) })
}

func TestPricesLastForTheirLifetimes(t *testing.T) {
	for types, lifetime := range map[string]time.Duration{"small": 7 * 24 * time.Hour, "spot:small": time.Hour, "huge": time.Hour} {
		onFakeClock(t, func(t *testing.T, dir string) {
			s := &service{}
			first, _, _ := run(t, s.options(dir), resource("web", "", types))
			time.Sleep(lifetime - time.Second)
			second, _, _ := run(t, s.options(dir), resource("web", "", types))
			same(t, first.Cost, second.Cost)
			same(t, 1, s.calls.Load())
			time.Sleep(time.Second)
			run(t, s.options(dir), resource("web", "", types))
			same(t, 2, s.calls.Load())
		})
	}
}

func TestAnExpiredPriceStandsInAndSaysSo(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		run(t, (&service{}).options(dir), web)
		down := &service{err: errors.New("down")}
		time.Sleep(29 * 24 * time.Hour)
		p, _, _ := run(t, down.options(dir), web)
		same(t, []string{"prices are from 2000-01-01 at 00:00 UTC, since no newer ones came"}, p.Resources[0].Cost.Assumptions)
		same(t, []string{"has prices from 2000-01-01 at 00:00 UTC"}, p.Cost.Assumptions)
		time.Sleep(24 * time.Hour)
		p, _, _ = run(t, down.options(dir), web)
		same(t, nil, p.Cost)
	})
}

func TestASilentServiceIsWaitedForOnce(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		s := &service{delay: time.Minute}
		for _, want := range []time.Duration{price.DefaultWait, 0, 0, price.DefaultWait} {
			p, notes, took := run(t, s.options(dir), web, resource("batch", "", "spot:small"))
			if p.Cost != nil || took != want || !strings.Contains(notes, "no answer within 2s") {
				t.Errorf("got %v and %q in %s, want %s", p.Cost, notes, took, want)
			}
			time.Sleep(4 * time.Minute)
		}
		patient := s.options(dir)
		patient.Wait = time.Hour
		p, _, took := run(t, patient, web)
		same(t, 292, p.Cost.After)
		same(t, time.Minute, took)
	})
}

func TestARefusalIsRememberedForItsCredentials(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		denied := &service{caller: "secret-reader", err: errors.New("denied")}
		_, notes, _ := run(t, denied.options(dir), web)
		same(t, "No cost for web: denied. --prices FILE supplies prices.", notes)
		if _, notes, _ = run(t, denied.options(dir), web); !strings.Contains(notes, "denied (not asked again until") || denied.calls.Load() != 1 {
			t.Errorf("got %q after %d calls", notes, denied.calls.Load())
		}
		p, _, _ := run(t, (&service{caller: "admin"}).options(dir), web)
		same(t, 292, p.Cost.After)
		if text, err := os.ReadFile(onlyFile(t, dir)); err != nil || strings.Contains(string(text), "secret") {
			t.Errorf("the cache holds %s (%v)", text, err)
		}
	})
}

func TestMissingCredentialsAreNotRemembered(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		_, notes, _ := run(t, (&service{err: price.SignedOut("sign in")}).options(dir), web)
		same(t, "No cost for web: sign in. --prices FILE supplies prices.", notes)
		p, _, _ := run(t, (&service{}).options(dir), web)
		same(t, &plan.Cost{Currency: "USD", Before: 73, After: 292}, p.Cost)
	})
}

func TestTheWaitRunsBesideThePlan(t *testing.T) {
	const tenth = 100 * time.Millisecond
	for _, c := range []struct {
		answer, planning, waited time.Duration
		priced                   bool
	}{
		{15 * tenth, 10 * tenth, 5 * tenth, true}, {50 * tenth, 60 * tenth, 0, true},
		{time.Hour, 15 * tenth, 5 * tenth, false}, {time.Hour, 30 * tenth, 0, false},
	} {
		onFakeClock(t, func(t *testing.T, dir string) {
			s := &service{delay: c.answer}
			pricer := price.New(t.Context(), s.options(dir))
			defer pricer.Close()
			pricer.Prefetch(price.Nodes{{}: nodes("small large huge")})
			time.Sleep(c.planning)
			start, p := time.Now(), &plan.Plan{Resources: []plan.Resource{web}}
			pricer.Price(p, noAccount)
			if waited := time.Since(start); waited != c.waited || (p.Cost != nil) != c.priced || s.calls.Load() != 1 {
				t.Errorf("%v: got %v after %s and %d calls", c, p.Cost, waited, s.calls.Load())
			}
		})
	}
}

func TestAServiceThatIsBehindAddsNothingToALongPlan(t *testing.T) {
	for _, c := range []struct {
		name, prefetched string
		delay, waited    time.Duration
		paged            bool
	}{
		{"silent, and a type that no file names", "large", time.Hour, 0, false},
		{"a long catalog", "small large", time.Hour, 0, true},
		{"prompt, and a type that no file names", "large", time.Second, time.Second, false},
	} {
		onFakeClock(t, func(t *testing.T, dir string) {
			pricer := price.New(t.Context(), (&service{delay: c.delay, paged: c.paged}).options(dir))
			defer pricer.Close()
			pricer.Prefetch(price.Nodes{{}: nodes(c.prefetched)})
			time.Sleep(price.DefaultWait)
			start, p := time.Now(), &plan.Plan{Resources: []plan.Resource{web}}
			pricer.Price(p, noAccount)
			if waited := time.Since(start); waited != c.waited || (p.Cost != nil) != (c.waited > 0) {
				t.Errorf("%s: got %v after %s", c.name, p.Cost, waited)
			}
		})
	}
}

func TestALateAnswerServesTheNextRun(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		s := &service{delay: 5 * time.Second}
		pricer := price.New(t.Context(), s.options(dir))
		pricer.Price(&plan.Plan{Resources: []plan.Resource{web}}, noAccount)
		time.Sleep(time.Minute)
		pricer.Close()
		s.delay = 0
		p, _, _ := run(t, s.options(dir), web, resource("batch", "", "spot:small"))
		same(t, &plan.Cost{Currency: "USD", Before: 73, After: 310.25}, p.Cost)
	})
}

func TestWithNoWaitOnlyTheCacheIsRead(t *testing.T) {
	dir, s := t.TempDir(), &service{}
	offline := func() price.Options {
		options := s.options(dir)
		options.Wait = 0
		return options
	}
	if p, notes, _ := run(t, offline(), web); p.Cost != nil || s.calls.Load() > 0 || !strings.Contains(notes, "asks no price service") {
		t.Errorf("got %v and %q", p.Cost, notes)
	}
	onFakeClock(t, func(t *testing.T, _ string) {
		run(t, s.options(dir), web)
		p, _, _ := run(t, offline(), web)
		same(t, 292, p.Cost.After)
	})
}

func TestOneScopesPricesNeverServeAnother(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		run(t, (&service{scope: "sandbox"}).options(dir), web)
		p, _, _ := run(t, (&service{scope: "real", err: errors.New("denied")}).options(dir), web)
		same(t, nil, p.Cost)
	})
}

func onlyFile(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 1 {
		t.Fatalf("the cache holds %v (%v)", entries, err)
	}
	return filepath.Join(dir, entries[0].Name())
}

func TestABrokenCacheIsHarmless(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		check := func(dir string) {
			t.Helper()
			p, notes, _ := run(t, (&service{}).options(dir), resource("web", "", "small"))
			same(t, &plan.Cost{Currency: "USD", After: 73}, p.Cost)
			same(t, "", notes)
		}
		check(dir)
		file := onlyFile(t, dir)
		quote := func(fields string) string {
			return `{"quotes": {"small in r1": {"time": "2000-01-01T00:00:00Z", ` + fields + `}}}`
		}
		for _, text := range []string{
			"", "\x00\xff", "null", "[]", `{"quotes": {"small in r1": {"hourly": 9`, quote(`"hourly": "9"`),
			quote(`"hourly": -1, "currency": "USD"`), quote(`"hourly": 1e308, "currency": "USD"`), quote(`"hourly": 9, "currency": "<b>"`),
			quote(`"hourly": 9, "currency": "USD", "time": "2100-01-01T00:00:00Z"`),
		} {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			check(dir)
		}
		// A file in the folder's place, and a folder in the file's, stop writes even for root.
		check(filepath.Join(file, "below"))
		if err := cmp.Or(os.Remove(file), os.Mkdir(file, 0o500)); err != nil {
			t.Fatal(err)
		}
		check(dir)
	})
}

func TestAUserWithNoHomeHasNoCache(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	if cache := price.UserCache(); cache != nil {
		t.Errorf("got %v", cache)
	}
}

func TestRunsAtOnceShareACache(t *testing.T) {
	onFakeClock(t, func(t *testing.T, dir string) {
		var runs sync.WaitGroup
		for i := range 16 {
			runs.Go(func() {
				p, _, _ := run(t, (&service{}).options(dir), web, resource("odd", "", fmt.Sprint("type", i)))
				same(t, 292, p.Cost.After)
			})
		}
		runs.Wait()
		onlyFile(t, dir)
		p, _, _ := run(t, (&service{err: errors.New("down")}).options(dir), web)
		same(t, 292, p.Cost.After)
	})
}

func TestOldFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	price.Store(price.NewCache(dir), "old", 1)
	if err := os.Chtimes(onlyFile(t, dir), time.Time{}, time.Now().AddDate(0, 0, -31)); err != nil {
		t.Fatal(err)
	}
	cache := price.NewCache(dir)
	price.Store(cache, "new", 2)
	same(t, [2]int{0, 2}, [2]int{price.Load[int](cache, "old"), price.Load[int](cache, "new")})
}

func TestWhyAMachineWithNoRegionHasNoCost(t *testing.T) {
	for _, c := range []struct {
		node plan.Node
		want string
	}{
		{plan.Node{Cloud: catalog.AWS, Name: "n1"}, "some nodes do not say what region they are in"},
		{plan.Node{Cloud: catalog.AWS}, "the region of its new nodes is not known"},
		{plan.Node{Cloud: catalog.Azure}, "only AWS and Google Cloud are asked for prices"},
	} {
		c.node.MachineType = "small"
		web := plan.Resource{Name: "web", Machines: &plan.Machines{After: []plan.Node{c.node}, AfterKnown: true}}
		_, notes, _ := run(t, (&service{}).options(""), web)
		same(t, "No cost for web: "+c.want+". --prices FILE supplies prices.", notes)
	}
}
