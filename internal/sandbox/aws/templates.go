package awssim

import (
	"reflect"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

const (
	latestAlias  = "$Latest"
	defaultAlias = "$Default"
)

type template struct {
	creator        string
	id, name       string
	created        time.Time
	tags           map[string]string
	versions       []*version // ascending, never empty
	defaultVersion int
	lastNumber     int // numbers are not reused
}

type version struct {
	number           int
	description      string
	data             templateData
	created, visible time.Time
}

// version resolves a number or an alias.
func (t *template) version(name string) (*version, error) {
	switch name {
	case latestAlias:
		return t.versions[len(t.versions)-1], nil
	case defaultAlias:
		name = strconv.Itoa(t.defaultVersion)
	}
	for _, v := range t.versions {
		if strconv.Itoa(v.number) == name {
			return v, nil
		}
	}
	return nil, fail("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s of %s.", name, t.id)
}

// visibleAt returns the template as EC2's reads return it now, or nil while it is hidden.
func (t *template) visibleAt(now time.Time) *template {
	seen := *t
	seen.versions = sim.Filter(t.versions, func(v *version) bool { return !v.visible.After(now) })
	if len(seen.versions) == 0 {
		return nil
	}
	seen.defaultVersion = min(t.defaultVersion, seen.versions[len(seen.versions)-1].number)
	return &seen
}

// templateRef is embedded in each input that names a template.
type templateRef struct{ LaunchTemplateID, LaunchTemplateName string }

func (ref templateRef) notFound() error {
	if ref.LaunchTemplateID != "" {
		return fail("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.",
			ref.LaunchTemplateID)
	}
	return fail("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.",
		ref.LaunchTemplateName)
}

func (r *region) findTemplate(ref templateRef) (*template, error) {
	switch {
	case ref == templateRef{}:
		return nil, fail("MissingParameter", "The request must contain either a launch template ID or a launch template name.")
	case ref.LaunchTemplateID != "" && ref.LaunchTemplateName != "":
		return nil, fail("InvalidParameterCombination", "Specify either a launch template ID or a launch template name, but not both.")
	case r.templates[ref.LaunchTemplateID] != nil:
		return r.templates[ref.LaunchTemplateID], nil
	}
	for _, t := range r.templates {
		if t.name == ref.LaunchTemplateName {
			return t, nil
		}
	}
	return nil, ref.notFound()
}

// readTemplate is findTemplate for reads, which are eventually consistent.
func (r *region) readTemplate(ref templateRef) (*template, error) {
	t, err := r.findTemplate(ref)
	if err != nil {
		return nil, err
	}
	t = t.visibleAt(r.now)
	if t == nil {
		return nil, ref.notFound()
	}
	return t, nil
}

func (r *region) addVersion(t *template, description string, data templateData) (*version, error) {
	if utf8.RuneCountInString(description) > 255 {
		return nil, fail("InvalidParameterValue", "The version description exceeds the maximum length of 255 characters.")
	}
	if len(t.versions) >= 10_000 {
		return nil, fail("LaunchTemplateVersionLimitExceeded", "A launch template can have at most 10000 versions.")
	}
	if err := data.check(); err != nil {
		return nil, err
	}
	t.lastNumber++
	v := &version{number: t.lastNumber, description: description, data: data, created: r.now, visible: r.now.Add(r.templateLag)}
	t.versions = append(t.versions, v)
	return v, nil
}

// tokenUse remembers what a client token was used for.
type tokenUse struct{ in, out any }

// idempotent runs do the first time that it sees a token, and replays the result later.
func idempotent[Out any](r *region, token string, in any, do func() (Out, error)) (out Out, err error) {
	if len(token) > 128 {
		return out, fail("InvalidParameterValue", "The client token exceeds the maximum length of 128 characters.")
	}
	key := reflect.TypeOf(in).Name() + " " + token
	if earlier, ok := r.clientTokens[key]; ok {
		if !reflect.DeepEqual(earlier.in, in) {
			return out, fail("IdempotentParameterMismatch", "The client token was already used with other parameters.")
		}
		return earlier.out.(Out), nil
	}
	out, err = do()
	if err == nil && token != "" {
		r.clientTokens[key] = tokenUse{in, out}
	}
	return out, err
}

var templateName = sim.LazyRegexp(`^[a-zA-Z0-9().\-/_]{3,128}$`)

type createTemplateInput struct {
	LaunchTemplateName string       `form:",required"`
	LaunchTemplateData templateData `form:",required"`
	VersionDescription string
	TagSpecification   []tagSpecification
	ClientToken        string
}

type templateOutput struct{ LaunchTemplate templateView }

func (r *region) createLaunchTemplate(in createTemplateInput) (templateOutput, error) {
	return idempotent(r, in.ClientToken, in, func() (out templateOutput, err error) {
		if !templateName().MatchString(in.LaunchTemplateName) {
			return out, fail("InvalidLaunchTemplateName.MalformedException",
				"A launch template name must have 3 to 128 letters, digits or characters of ().-/_")
		}
		if _, err := r.findTemplate(templateRef{LaunchTemplateName: in.LaunchTemplateName}); err == nil {
			return out, fail("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
		}
		if len(r.templates) >= 5000 {
			return out, fail("LaunchTemplateLimitExceeded", "A region can have at most 5000 launch templates.")
		}
		t := &template{id: r.newID("lt"), name: in.LaunchTemplateName, created: r.now, defaultVersion: 1, tags: map[string]string{}}
		t.creator = r.userARN()
		for _, spec := range in.TagSpecification {
			if spec.ResourceType != "launch-template" {
				return out, fail("InvalidParameterValue", "'%s' is not a valid taggable resource type for this operation.",
					spec.ResourceType)
			}
			if t.tags, err = withTags(t.tags, spec.Tags); err != nil {
				return out, err
			}
		}
		if _, err := r.addVersion(t, in.VersionDescription, in.LaunchTemplateData); err != nil {
			return out, err
		}
		r.templates[t.id] = t
		return templateOutput{t.view()}, nil
	})
}

type createVersionInput struct {
	templateRef
	LaunchTemplateData                             templateData
	SourceVersion, VersionDescription, ClientToken string
}

type versionOutput struct{ LaunchTemplateVersion versionView }

func (r *region) createLaunchTemplateVersion(in createVersionInput) (versionOutput, error) {
	return idempotent(r, in.ClientToken, in, func() (out versionOutput, err error) {
		t, err := r.findTemplate(in.templateRef)
		if err != nil {
			return out, err
		}
		data := in.LaunchTemplateData
		if in.SourceVersion != "" {
			source, err := t.version(in.SourceVersion)
			if err != nil {
				return out, err
			}
			data = overlay(source.data, data)
		}
		v, err := r.addVersion(t, in.VersionDescription, data)
		if err != nil {
			return out, err
		}
		return versionOutput{t.versionView(v)}, nil
	})
}

type modifyTemplateInput struct {
	templateRef
	SetDefaultVersion string `form:",required"`
	ClientToken       string
}

func (r *region) modifyLaunchTemplate(in modifyTemplateInput) (templateOutput, error) {
	return idempotent(r, in.ClientToken, in, func() (out templateOutput, err error) {
		t, err := r.findTemplate(in.templateRef)
		if err != nil {
			return out, err
		}
		v, err := t.version(in.SetDefaultVersion)
		if err != nil {
			return out, err
		}
		t.defaultVersion = v.number
		return templateOutput{t.view()}, nil
	})
}

// deleteLaunchTemplate succeeds even while a group uses the template, as on EC2.
func (r *region) deleteLaunchTemplate(in templateRef) (templateOutput, error) {
	t, err := r.findTemplate(in)
	if err != nil {
		return templateOutput{}, err
	}
	delete(r.templates, t.id)
	return templateOutput{t.view()}, nil
}

type deleteVersionsInput struct {
	templateRef
	Versions []string `form:"LaunchTemplateVersion,required"`
}

type deletedVersion struct {
	templateRef
	VersionNumber int
	ResponseError *responseError
}

type responseError struct{ Code, Message string }

type deleteVersionsOutput struct {
	Deleted []deletedVersion `xml:"successfullyDeletedLaunchTemplateVersionSet"`
	Failed  []deletedVersion `xml:"unsuccessfullyDeletedLaunchTemplateVersionSet"`
}

// deleteLaunchTemplateVersions succeeds even when some versions are not
// deleted. The result lists the failures.
func (r *region) deleteLaunchTemplateVersions(in deleteVersionsInput) (out deleteVersionsOutput, err error) {
	t, err := r.findTemplate(in.templateRef)
	if err != nil {
		return out, err
	}
	if len(in.Versions) > 200 {
		return out, fail("InvalidParameterValue", "A request can delete at most 200 versions.")
	}
	numbers := make([]int, len(in.Versions))
	for i, name := range in.Versions {
		if numbers[i], err = strconv.Atoi(name); err != nil {
			return out, fail("InvalidParameterValue", "'%s' is not a version number.", name)
		}
	}
	for _, number := range numbers {
		result := deletedVersion{templateRef: templateRef{t.id, t.name}, VersionNumber: number}
		at := slices.IndexFunc(t.versions, func(v *version) bool { return v.number == number })
		switch {
		case at < 0:
			result.ResponseError = &responseError{"launchTemplateVersionDoesNotExist", "The launch template version does not exist."}
			out.Failed = append(out.Failed, result)
		case number == t.defaultVersion:
			result.ResponseError = &responseError{"unexpectedError", "The default version cannot be deleted."}
			out.Failed = append(out.Failed, result)
		default:
			t.versions = slices.Delete(t.versions, at, at+1)
			out.Deleted = append(out.Deleted, result)
		}
	}
	return out, nil
}
