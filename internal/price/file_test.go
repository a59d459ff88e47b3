package price_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/price"
	"github.com/poolwright/poolwright/internal/textfile"
)

func mustRead(t *testing.T, text string) *price.File {
	t.Helper()
	file, faults, err := price.ReadFile(strings.NewReader(text))
	if err != nil || len(faults) > 0 {
		t.Fatalf("%q: %v %v", text, faults, err)
	}
	return file
}

var goodFiles = []string{
	"m6i.large: 0.096",
	"\ufeff# Ours\r\n---\r\nm6i.large: '0.096' # agreed\r\n...\r\n",
	"\t{\n\t\"m6i.large\":9.6e-2}",
	`{"m6i.large": " 0.096 ", "currency": "usd "}`,
	"# From https://example.com\n{\"m6i.large\": 0.096} # or // this",
	"other: &same .096\nM6i.Large: *same",
	"---\nother: 1\n---\nm6i.large:\n  onDemand: 0.096\n  spot: 0.03\n---\n",
}

func TestOrdinaryFiles(t *testing.T) {
	utf16, err := textfile.EncodeLike("\xff\xfe", "m6i.large: 0.096\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range append(goodFiles, utf16) {
		p, notes, _ := run(t, price.Options{File: mustRead(t, text)}, resource("web", "", "m6i.large"))
		if p.Cost == nil || p.Cost.After != 70.08 || p.Cost.Currency != "USD" {
			t.Errorf("%q: got %v %s", text, p.Cost, notes)
		}
	}
}

var badFiles = map[string]string{
	"":                           "1:1: the file has no prices",
	"currency: EUR":              "1:1: the file has no prices",
	"a: 1\nb: -0.1":              "2:4: the price of b is not above zero",
	"a: 0":                       "1:4: the price of a is not above zero",
	"a: 1e-999":                  "1:4: the price of a is not above zero",
	"a: 1e999":                   "1:4: the price of a is too large",
	"a: .nan":                    "1:4: the price of a is not a plain number",
	"a: NaN":                     "1:4: the price of a is not a plain number",
	"a: $0.10":                   "1:4: the price of a is not a plain number",
	"a: 0,096":                   "1:4: the price of a is not a plain number",
	"a: 0x10":                    "1:4: the price of a is not a plain number",
	"{a: 0,096}":                 "1:5: the price of a is not above zero",
	"{a: 1,096}":                 "1:7: this key has no value",
	"a:":                         "1:3: a has no price",
	"a: {}":                      "1:4: a has no price",
	"a: [0.1]":                   "1:4: the price of a is not one number",
	"- a: 0.1":                   "1:1: this is a list",
	"m6i.large,0.096":            "1:1: this is not a map",
	"a: 1\nA: 2":                 "2:1: A is already on line 1",
	"a: 1\n---\na: 2":            "3:1: a is already on line 1",
	"{\"a\": 1,\n  \"a\": 2}":    "2:3: a is already on line 1",
	"prices:\n  a: 1":            "2:3: prices has the unknown field a",
	"a: &loop {spot: *loop}":     "1:17: the price of a is not one number",
	"// Ours\n{\"a\": 1}":        "1:1: a comment cannot start with a slash",
	"a: 1\nb: 2 /* old */":       "2:6: a comment cannot start with a slash",
	"my type: 1":                 "1:1: this key is not a name",
	"currency: €\na: 1":          "1:11: the currency is not a code",
	"a: 1\n\tb: 2":               "2:1: YAML does not allow a tab",
	"a: 1\nb: \"2":               "2:4: this quote is never closed",
	"a: 1\nb: \xff":              "2:4: the text is not valid UTF-8",
	strings.Repeat("#", 3<<20):   "1:1: the file is over 2 MiB",
	strings.Repeat("[", 200_000): "1:100001: the file has over 100000 entries",
}

func TestBadFiles(t *testing.T) {
	for text, want := range badFiles {
		file, faults, err := price.ReadFile(strings.NewReader(text))
		if file != nil || err != nil || len(faults) == 0 {
			t.Errorf("%.40q: got %v, %v", text, file, err)
		} else if f := faults[0]; !strings.HasPrefix(fmt.Sprintf("%d:%d: %s", f.Line, f.Column, f.Cause), want) || f.Fix == "" {
			t.Errorf("%.40q: got %v, want %s", text, f, want)
		}
	}
}

func FuzzReadFile(f *testing.F) {
	for _, text := range goodFiles {
		f.Add(text)
	}
	for text := range badFiles {
		f.Add(text[:min(len(text), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, faults, err := price.ReadFile(strings.NewReader(text))
		if err != nil || (file == nil) == (len(faults) == 0) {
			t.Fatalf("got %v, %v and %v", file, faults, err)
		}
		for _, fault := range faults {
			if fault.Line < 1 || fault.Column < 1 || fault.Cause == "" || fault.Fix == "" {
				t.Errorf("the fault %v is incomplete", fault)
			}
		}
		options := (&service{}).options("")
		options.File, options.Wait = file, 0
		p, _, _ := run(t, options, resource("web", "a spot:a", "m6i.large"), resource("one", "", "a"))
		if _, err := json.Marshal(p); err != nil || p.Cost != nil && p.Cost.After < 0 {
			t.Errorf("the cost is %v (%v)", p.Cost, err)
		}
	})
}
