package v1

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The controller's image has no time zones of its own, and nor has Windows.

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Window is a maintenance window that recurs.
type Window struct {
	// Schedule is when it opens, as a cron expression of five fields, such as `0 2 * * sat`. Required.
	Schedule string `json:"schedule,omitempty"`
	// Duration is how long it stays open each time, such as `4h`. It is elapsed time, also
	// on a night when the clocks change. Required.
	Duration *metav1.Duration `json:"duration,omitempty"`
	// TimeZone is that of the schedule, by its IANA name, such as `Europe/Berlin`. Default: `UTC`.
	TimeZone string `json:"timeZone,omitempty"`
}

// NextOpen returns the first moment from now on at which the window is open, in its time zone. The window must be valid.
func (w *Window) NextOpen(now time.Time) time.Time {
	schedule, _ := parseSchedule(w.Schedule)
	zone, _ := loadZone(w.TimeZone)
	now = now.In(zone)
	opens := schedule.Next(now.Add(-w.Duration.Duration))
	// Where the clocks skip midnight, the library runs on into the next day unawares. Asked about that very time, it knows better.
	for !opens.IsZero() && !schedule.Next(opens.Add(-time.Second)).Equal(opens) {
		opens = schedule.Next(opens)
	}
	if opens.After(now) {
		return opens
	}
	return now
}

// namesDaysTwice reports a schedule with both days of the month and days of the week.
func namesDaysTwice(schedule cron.Schedule) bool {
	const star = 1 << 63 // How the library marks a field that is *.
	spec, ok := schedule.(*cron.SpecSchedule)
	return ok && (spec.Dom|spec.Dow)&star == 0
}

// parseSchedule returns a schedule that keeps to the zone of the times that it is given.
func parseSchedule(text string) (cron.Schedule, error) {
	text = strings.TrimSpace(text)
	// The library takes both. One would compete with timeZone, and the other counts from whenever it is asked.
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("it names a time zone, which belongs in timeZone")
	} else if strings.HasPrefix(text, "@every") {
		return nil, errors.New("@every names no time of day")
	}
	return cron.ParseStandard(text)
}

func loadZone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New("it differs from one machine to the next")
	}
	return time.LoadLocation(cmp.Or(name, "UTC"))
}

func (c *checker) window(at Path, w *Window) {
	if w == nil {
		return
	}
	const example = `write minute, hour, day of month, month and day of week, such as "0 2 * * sat"`
	schedule, err := parseSchedule(w.Schedule)
	switch {
	case w.Schedule == "":
		c.require(at.Child("schedule"), false, example)
	case err != nil:
		c.fail(at.Child("schedule"), fmt.Sprintf("%q is not a cron schedule: %v", w.Schedule, err), example)
	case schedule.Next(time.Unix(0, 0)).IsZero():
		c.fail(at.Child("schedule"), fmt.Sprintf("%q names a day that never comes", w.Schedule), "check its day of month and its month")
	case namesDaysTwice(schedule):
		c.warn(at.Child("schedule"),
			fmt.Sprintf("%q opens on each day that has its day of month or its day of week, not only on those with both", w.Schedule),
			"make one of the two fields *")
	}
	c.require(at.Child("duration"), w.Duration != nil, "say how long the window stays open, such as 4h")
	if w.Duration != nil && w.Duration.Duration < time.Minute {
		c.fail(at.Child("duration"), w.Duration.Duration.String()+" leaves no time for a drain", "use a duration such as 4h")
	}
	if _, err := loadZone(w.TimeZone); err != nil {
		c.fail(at.Child("timeZone"), fmt.Sprintf("%q is not the name of a time zone", w.TimeZone),
			"use an IANA name, such as Europe/Berlin or America/New_York, or UTC")
	}
}
