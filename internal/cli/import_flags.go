package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// importScope says how import is told where to look for one backend's resources.
type importScope struct {
	// kinds are what import's first argument calls a backend that has no pools.
	kinds []string
	// required and optional are flags out of placeFlags.
	required, optional []string
	// takesIDs says that a name may be a path, whose parts before the name give
	// the required flags in order. The first parts may be left out.
	takesIDs bool
}

// importSource is what import's first argument can name.
type importSource struct {
	name    string
	backend v1.Backend
	importScope
}

// importSources returns the backends that have pools, by name, and then the other kinds.
func importSources() []importSource {
	var pools, others []importSource
	table := backends()
	for _, name := range slices.Sorted(maps.Keys(table)) {
		scope := table[name].imports
		if len(scope.kinds) == 0 {
			pools = append(pools, importSource{string(name), name, scope})
		}
		for _, kind := range scope.kinds {
			others = append(others, importSource{kind, name, scope})
		}
	}
	return append(pools, others...)
}

func importSourceNames() []string {
	var names []string
	for _, source := range importSources() {
		names = append(names, source.name)
	}
	return names
}

// importChoices returns the names as a sentence lists them.
func importChoices() string {
	names := importSourceNames()
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

var placeFlags = map[string]string{
	"cluster":  "the cluster's `name`",
	"region":   "the AWS `region` (default: AWS_REGION)",
	"project":  "the Google project's `ID`",
	"location": "the Google zone or `region`",
	"ocean-id": "the Ocean cluster's `ID` (default: the one that has the cluster's name)",
	"account":  "the Spot `account` (default: SPOTINST_ACCOUNT)",
	"profile":  "the AWS `profile` to use, and to write in the files",
	"role-arn": "the `ARN` of an AWS role to assume, and to write in the files",
}

type importFlags struct{ dir string }

func (f *importFlags) add(cmd *cobra.Command) {
	for name, usage := range placeFlags {
		cmd.Flags().String(name, "", usage)
	}
	cmd.Flags().StringVar(&f.dir, "dir", "userdata", "write user data and metadata to private files in this `folder`")
}

type placedSearch struct {
	backend.Search
	place v1.Place
}

// searches returns one search for each place that the arguments name.
func (f *importFlags) searches(cmd *cobra.Command, args []string) ([]placedSearch, error) {
	source, err := findImportSource(args)
	if err != nil {
		return nil, err
	}
	given := map[string]string{
		"region":  cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		"account": os.Getenv("SPOTINST_ACCOUNT"),
	}
	for _, name := range slices.Sorted(maps.Keys(placeFlags)) {
		applies := slices.Contains(slices.Concat(source.required, source.optional), name)
		flag := cmd.Flag(name)
		switch {
		case flag.Changed && !applies:
			return nil, fmt.Errorf("--%s does not apply to %s, which takes --%s", name, source.name, strings.Join(source.required, ", --"))
		case flag.Changed && flag.Value.String() == "" && (name == "profile" || name == "role-arn"):
			// An unset variable in a script must not choose another account.
			return nil, fmt.Errorf("--%s is empty; give one, or leave the flag out to use the environment's credentials", name)
		case flag.Changed || !applies:
			given[name] = flag.Value.String()
		}
	}
	if len(args) == 1 {
		search, err := f.search(source, given)
		return []placedSearch{search}, err
	}
	var searches []placedSearch
	for _, id := range args[1:] {
		values := maps.Clone(given)
		name, err := source.readID(id, values)
		if err != nil {
			return nil, err
		}
		search, err := f.search(source, values)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(searches, func(s placedSearch) bool { return s.place == search.place && s.Cluster == search.Cluster })
		if i < 0 {
			i, searches = len(searches), append(searches, search)
		}
		if !slices.Contains(searches[i].CloudNames, name) {
			searches[i].CloudNames = append(searches[i].CloudNames, name)
		}
	}
	return searches, nil
}

func findImportSource(args []string) (importSource, error) {
	for _, source := range importSources() {
		if len(args) > 0 && strings.EqualFold(source.name, strings.ReplaceAll(args[0], "-", "")) {
			return source, nil
		}
	}
	problem := "import needs to be told what to read: " + importChoices()
	if len(args) > 0 {
		problem = fmt.Sprintf("%q is not a backend; use %s", args[0], importChoices())
	}
	return importSource{}, &usageError{problem, []string{"import", "--help"}}
}

// readID returns the name that ends an ID, and puts the ID's other parts in values.
func (s importSource) readID(id string, values map[string]string) (string, error) {
	if id == "" {
		return "", errors.New("a name is empty; give a name in the cloud, or none to import all")
	}
	if !s.takesIDs {
		return id, nil
	}
	parts := strings.Split(id, "/")
	// In a Google link, collections and names alternate, as in projects/P/zones/Z.
	at := slices.Index(parts, "projects")
	if at >= 0 && len(parts)-at == 2*len(s.required)+2 {
		link := parts[at:]
		parts = nil
		for pair := range slices.Chunk(link, 2) {
			parts = append(parts, pair[1])
		}
	}
	before := parts[:len(parts)-1]
	if len(before) > len(s.required) || slices.Contains(parts, "") {
		return "", fmt.Errorf("%q is not an ID; use NAME or %s/NAME", id, strings.ToUpper(strings.Join(s.required, "/")))
	}
	for i, value := range before {
		values[s.required[len(s.required)-len(before)+i]] = value
	}
	return parts[len(parts)-1], nil
}

func (f *importFlags) search(source importSource, values map[string]string) (placedSearch, error) {
	for _, name := range source.required {
		if values[name] == "" {
			return placedSearch{}, fmt.Errorf("import %s needs --%s, %s", source.name, name, strings.ReplaceAll(placeFlags[name], "`", ""))
		}
	}
	place := v1.Place{
		Backend:     source.backend,
		Location:    cmp.Or(values["region"], values["location"]),
		Account:     cmp.Or(values["project"], values["account"]),
		Credentials: v1.Credentials{Profile: values["profile"], RoleARN: values["role-arn"]},
	}
	if faults := place.Credentials.Validate(nil); len(faults) > 0 {
		flag := strings.Replace(faults[0].Path.String(), "roleARN", "role-arn", 1)
		return placedSearch{}, fmt.Errorf("--%s: %s; %s", flag, faults[0].Cause, faults[0].Fix)
	}
	// A template is regional and a group is zonal, which is how the backend tells them apart.
	region := v1.GoogleRegion(place.Location)
	switch {
	case source.name == v1.KindSoleTenantTemplate:
		place.Location = region
	case source.name == v1.KindSoleTenantGroup && region == place.Location:
		return placedSearch{}, fmt.Errorf("%s is a region, and a group is in a zone; give one such as %s-a", region, region)
	}
	return placedSearch{backend.Search{Cluster: values["cluster"], OceanID: values["ocean-id"], Dir: f.dir}, place}, nil
}
