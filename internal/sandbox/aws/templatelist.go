package awssim

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

type templateView struct {
	templateRef
	CreateTime                                time.Time
	CreatedBy                                 string
	DefaultVersionNumber, LatestVersionNumber int
	TagSet                                    []tag
}

func (t *template) view() templateView {
	return templateView{
		templateRef: templateRef{t.id, t.name}, CreateTime: t.created, CreatedBy: t.creator, TagSet: tagList(t.tags),
		DefaultVersionNumber: t.defaultVersion, LatestVersionNumber: t.versions[len(t.versions)-1].number,
	}
}

type versionView struct {
	templateRef
	VersionNumber                 int
	VersionDescription, CreatedBy string
	CreateTime                    time.Time
	DefaultVersion                bool
	LaunchTemplateData            *templateData
}

func (t *template) versionView(v *version) versionView {
	return versionView{
		templateRef: templateRef{t.id, t.name}, VersionNumber: v.number, VersionDescription: v.description,
		CreatedBy: t.creator, CreateTime: v.created, DefaultVersion: v.number == t.defaultVersion, LaunchTemplateData: &v.data,
	}
}

// readTemplates returns the templates that refs name, or all for none.
func (r *region) readTemplates(refs []templateRef) ([]*template, error) {
	found := map[string]*template{}
	for _, ref := range refs {
		t, err := r.readTemplate(ref)
		if err != nil {
			return nil, err
		}
		found[t.id] = t
	}
	if len(refs) == 0 {
		for id, t := range r.templates {
			t = t.visibleAt(r.now)
			if t != nil {
				found[id] = t
			}
		}
	}
	return sim.SortedValues(found), nil
}

var templateListing = listing[*template]{
	minPage: 1, maxPage: 200,
	key:    func(t *template) string { return t.id },
	tags:   func(t *template) map[string]string { return t.tags },
	fields: map[string]func(*template) string{"launch-template-name": func(t *template) string { return t.name }},
}

type describeTemplatesInput struct {
	ec2List
	LaunchTemplateID, LaunchTemplateName []string
}

type describeTemplatesOutput struct {
	LaunchTemplates []templateView
	NextToken       string
}

func (r *region) describeLaunchTemplates(in describeTemplatesInput) (out describeTemplatesOutput, err error) {
	templates, err := r.readTemplates(slices.Concat(
		sim.Map(in.LaunchTemplateID, func(id string) templateRef { return templateRef{LaunchTemplateID: id} }),
		sim.Map(in.LaunchTemplateName, func(name string) templateRef { return templateRef{LaunchTemplateName: name} }),
	))
	if err != nil {
		return out, err
	}
	in.MaxResults = cmp.Or(in.MaxResults, new(200))
	templates, out.NextToken, err = templateListing.list(r, templates, in.ec2List)
	out.LaunchTemplates = sim.Map(templates, (*template).view)
	return out, err
}

var versionListing = listing[versionView]{
	minPage: 1, maxPage: 200,
	key: func(v versionView) string { return v.LaunchTemplateID + newestFirst(v.VersionNumber) },
	fields: map[string]func(versionView) string{
		"image-id":           func(v versionView) string { return v.LaunchTemplateData.ImageID },
		"instance-type":      func(v versionView) string { return v.LaunchTemplateData.InstanceType },
		"is-default-version": func(v versionView) string { return strconv.FormatBool(v.DefaultVersion) },
	},
}

type describeVersionsInput struct {
	ec2List
	templateRef
	Versions               []string `form:"LaunchTemplateVersion"`
	MinVersion, MaxVersion int
}

type describeVersionsOutput struct {
	LaunchTemplateVersionSet []versionView
	NextToken                string
}

func (r *region) describeLaunchTemplateVersions(in describeVersionsInput) (out describeVersionsOutput, err error) {
	refs := []templateRef{in.templateRef}
	if in.templateRef == (templateRef{}) {
		isNumber := func(name string) bool { return name != latestAlias && name != defaultAlias }
		if len(in.Versions) == 0 || slices.ContainsFunc(in.Versions, isNumber) || in.MinVersion != 0 || in.MaxVersion != 0 {
			return out, fail("MissingParameter", "Without a launch template ID or name, the versions must be $Latest, $Default or both.")
		}
		refs = nil
	}
	templates, err := r.readTemplates(refs)
	if err != nil {
		return out, err
	}
	var views []versionView
	for _, t := range templates {
		wanted := map[*version]bool{}
		for _, name := range in.Versions {
			v, err := t.version(name)
			if err != nil {
				return out, err
			}
			wanted[v] = true
		}
		for _, v := range t.versions {
			if (len(wanted) == 0 || wanted[v]) && v.number >= in.MinVersion && v.number <= cmp.Or(in.MaxVersion, v.number) {
				views = append(views, t.versionView(v))
			}
		}
	}
	in.MaxResults = cmp.Or(in.MaxResults, new(200))
	out.LaunchTemplateVersionSet, out.NextToken, err = versionListing.list(r, views, in.ec2List)
	return out, err
}
