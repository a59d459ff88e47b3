package catalog

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestBuiltInTablesAreWhole(t *testing.T) {
	for cloud, least := range map[Cloud]int{AWS: 1000, Google: 400, Azure: 600} {
		types, seen := Types(cloud), map[string]bool{}
		if len(types) < least {
			t.Errorf("%s has %d types, want at least %d", cloud, len(types), least)
		}
		for _, m := range types {
			sized := m.VCPUs > 0 && m.MemoryMiB > 0 && (m.Arch == "amd64" || m.Arch == "arm64")
			networked := cloud != AWS || (m.NetworkInterfaces > 0 && m.AddressesPerInterface > 0)
			hasDiskLimit := cloud != Azure || m.DiskAttachments > 0 // Without one, a new node would take any number of volumes.
			if !sized || !networked || !hasDiskLimit || seen[strings.ToLower(m.Name)] {
				t.Errorf("%s: incomplete or repeated: %+v", cloud, m)
			}
			seen[strings.ToLower(m.Name)] = true
		}
		file, _ := tableFiles.ReadFile("tables/" + string(cloud) + ".csv")
		rows, err := FormatTable(types)
		if err != nil || !bytes.HasPrefix(file, []byte("# ")) || !bytes.HasSuffix(file, rows) {
			t.Errorf("%s: the file is not as gen writes it: %v", cloud, err)
		}
	}
}

func TestLookup(t *testing.T) {
	for cloud, cases := range map[Cloud]map[string]string{
		AWS: {
			"m5.large": "amd64 2 8192 0", "g5g.metal": "arm64 64 131072 2", "g4ad.xlarge": "amd64 4 16384 0", "M5.large": "", "mac2.metal": "",
		},
		Google: {
			"e2-medium": "amd64 2 4096 0 shared", "t2a-standard-4": "arm64 4 16384 0", "g2-standard-24": "amd64 24 98304 2",
			"n2-custom-4-8192": "amd64 4 8192 0", "n2d-custom-2-65536-ext": "amd64 2 65536 0", "custom-6-23040": "amd64 6 23040 0",
			"n4a-custom-4-8192": "arm64 4 8192 0", "e2-custom-small-3072": "amd64 2 3072 0 shared", "g2-custom-48-200704": "amd64 48 200704 4",
			"g2-custom-6-24576": "", "n2-custom-small-3072": "", "n2-custom-0-8192": "", "n2-custom-4": "", "n2-standard-3": "",
			"n2-custom-4-99999999999999999999": "",
		},
		Azure: {
			"Standard_D4s_v5": "amd64 4 16384 0", "standard_e8pds_v5": "arm64 8 65536 0", "Standard_E16-4s_v5": "amd64 4 131072 0",
			"Standard_NC64as_T4_v3": "amd64 64 450560 4", "Standard_D3s_v5": "", "custom-6-23040": "",
			"Standard_EC32as_v5": "amd64 32 196608 0",
		},
	} {
		for name, want := range cases {
			got := ""
			if m, known := Lookup(cloud, name); known {
				got = fmt.Sprint(m.Arch, " ", m.VCPUs, m.MemoryMiB, m.GPUs, map[bool]string{true: " shared"}[m.SharedCore])
			}
			if got != want {
				t.Errorf("%s %s: got %q, want %q", cloud, name, got, want)
			}
		}
	}
}

func TestParseTableNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"# Nothing.\n":        "no header",
		"name,cores\na,1\n":   `no column is named "cores"`,
		"name,vCPUs\na,two\n": "vCPUs of a",
		"name,vCPUs\na\n":     "line 2",
	} {
		if _, err := ParseTable([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
