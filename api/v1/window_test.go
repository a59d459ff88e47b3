package v1_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/poolwright/poolwright/api/v1"
)

func window(schedule string, duration time.Duration, zone string) *v1.Window {
	return &v1.Window{Schedule: schedule, Duration: &metav1.Duration{Duration: duration}, TimeZone: zone}
}

func TestNextOpen(t *testing.T) {
	nightly, saturdays := window("0 22 * * *", 2*time.Hour, "Europe/Berlin"), window("0 2 * * sat", 4*time.Hour, "")
	chile := window("0 2 * * sat", 4*time.Hour, "America/Santiago")
	for _, test := range []struct {
		name      string
		window    *v1.Window
		now, want string
	}{
		{"before it opens", saturdays, "2027-01-01T12:00:00Z", "2027-01-02T02:00:00Z"},
		{"as it opens", saturdays, "2027-01-02T02:00:00Z", "2027-01-02T02:00:00Z"},
		{"in its last second", saturdays, "2027-01-02T05:59:59.5Z", "2027-01-02T05:59:59.5Z"},
		{"as it closes", saturdays, "2027-01-02T06:00:00Z", "2027-01-09T02:00:00Z"},
		{"in winter", nightly, "2027-03-27T20:30:00Z", "2027-03-27T22:00:00+01:00"},
		{"the same hour in summer", nightly, "2027-03-28T20:30:00Z", "2027-03-28T22:30:00+02:00"},
		{"where winter's would still be open", nightly, "2027-03-28T22:30:00Z", "2027-03-29T22:00:00+02:00"},
		{"at a time that the clocks skip", window("30 2 * * *", time.Hour, "Europe/Berlin"), "2027-03-27T12:00:00Z", "2027-03-29T02:30:00+02:00"},
		{"on a day whose midnight they skip", chile, "2027-09-05T05:30:00Z", "2027-09-11T02:00:00-03:00"},
		{"on the eve of that day", chile, "2027-09-04T12:00:00Z", "2027-09-11T02:00:00-03:00"},
	} {
		now, err := time.Parse(time.RFC3339Nano, test.now)
		if got := test.window.NextOpen(now).Format(time.RFC3339Nano); err != nil || got != test.want {
			t.Errorf("%s: got %s, %v; want %s", test.name, got, err, test.want)
		}
	}
}

func TestAWindowIsOpenOnlyAfterItsClocksHaveShownItsTime(t *testing.T) {
	changes := map[string][]string{
		"Europe/Berlin": {"2027-03-28", "2027-10-31"}, "America/New_York": {"2027-03-14", "2027-11-07"},
		"America/Santiago": {"2027-04-04", "2027-09-05"}, "Australia/Sydney": {"2027-04-04", "2027-10-03"}, "Asia/Kolkata": {"2027-01-01", "2027-06-01"},
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Sydney", "Asia/Kolkata"}).Draw(t, "zone")
		zone, _ := time.LoadLocation(name)
		day, _ := time.Parse(time.DateOnly, rapid.SampledFrom(changes[name]).Draw(t, "day"))
		hour, minute := rapid.SampledFrom([]int{22, 23, 0, 1, 2, 3}).Draw(t, "hour"), 15*rapid.IntRange(0, 3).Draw(t, "quarter")
		duration := time.Duration(rapid.IntRange(1, 8).Draw(t, "half hours")) * 30 * time.Minute
		w := window(fmt.Sprintf("%d %d * * *", minute, hour), duration, name)
		var opened time.Time
		for now := day.Add(-48 * time.Hour); now.Before(day.Add(48 * time.Hour)); now = now.Add(15 * time.Minute) {
			if now.In(zone).Hour() == hour && now.In(zone).Minute() == minute {
				opened = now
			}
			if want := now.Sub(opened) < duration; !opened.IsZero() && w.NextOpen(now).Equal(now) != want {
				t.Fatalf("at %s, the window is open from %s; it last opened at %s", now.In(zone), w.NextOpen(now), opened.In(zone))
			}
		}
	})
}

func TestFaultyWindows(t *testing.T) {
	for want, w := range map[string]*v1.Window{
		"schedule: is required":        window("", time.Hour, ""),
		"expected exactly 5 fields":    window("0 0 2 * * sat", time.Hour, ""),
		"is not a cron schedule":       window("0 25 * * *", time.Hour, ""),
		"which belongs in timeZone":    window("TZ=UTC", time.Hour, ""),
		"@every names no time of day":  window("@every 1h", time.Hour, ""),
		"names a day that never comes": window("0 2 30 2 *", time.Hour, ""),
		"opens on each day that has":   window("0 2 1-7 * sat", time.Hour, ""),
		"duration: is required":        {Schedule: "@daily"},
		"leaves no time for a drain":   window("@daily", -time.Hour, ""),
		`"Europe/Berlim" is not`:       window("@daily", time.Hour, "Europe/Berlim"),
		`"Local" is not`:               window("@daily", time.Hour, "Local"),
	} {
		faults := fmt.Sprint(v1.NewWorkerPool("web", v1.PoolSpec{Rollout: v1.Rollout{Window: w}}).Validate())
		if !strings.Contains(faults, want) || strings.Count(faults, "spec.rollout.window.") != 1 {
			t.Errorf("%+v has the faults %s; want one about the window, with %q", w, faults, want)
		}
	}
}
