package terraform

import (
	"reflect"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// This file holds what the pools on AWS share.

func awsProvider(a *v1.AWS) provider {
	alias := identifier(a.Region, a.AccountID)
	if credentials := a.Credentials(); credentials != (v1.Credentials{}) {
		// Names that differ may make the same identifier.
		alias = identifier(alias, credentials.Label(), backend.Digest(a.Profile, a.RoleARN)[:6])
	}
	return provider{
		name: "aws", source: "hashicorp/aws", version: "~> 6.46", alias: alias,
		configure: func(b *block) {
			b.set("region", a.Region).set("profile", a.Profile)
			b.add("assume_role").set("role_arn", a.RoleARN)
			if a.AccountID != "" {
				b.set("allowed_account_ids", []string{a.AccountID})
			}
			// Ignoring the ownership tags keeps Terraform's plan the same before and after "poolwright release".
			b.add("ignore_tags").set("key_prefixes", []string{v1.Group + "/"})
		},
	}
}

func (f *resourceFile) poolSpec() *v1.PoolSpec { return &f.Object.(*v1.WorkerPool).Spec }

// setCount sets a pool's count. If the file does not fix it, it is only the initial count, and later
// changes are ignored.
func (r *resource) setCount(b *block, name string, path expression, size v1.Size) {
	if size.Desired != nil {
		b.set(name, size.Desired)
		return
	}
	b.set(name, size.Initial)
	r.ignore(path)
}

// setUserData refers to a file, since user data may be binary, and secret.
func (f *resourceFile) setUserData(r *resource) {
	if len(f.UserData.Reveal()) > 0 {
		r.set("user_data", "filebase64("+f.privateFile(".userdata", f.UserData)+")")
	}
}

// warnOfIgnored is for the resources whose ignore_changes cannot name single tags or labels.
func (f *resourceFile) warnOfIgnored() {
	if !reflect.ValueOf(f.poolSpec().Ignore).IsZero() {
		f.Warnings = append(f.Warnings,
			"the keys that spec.ignore matches are rendered as they are now, and Terraform will undo what others do to them")
	}
}

// templateReference makes the block in which a group names its launch
// template: the file's own, unless the settings have an ID.
func (f *resourceFile) templateReference(key, keyword, idKey, idName string) rule {
	return custom(key, func(at cursor, value any) {
		settings := objects(value)[0]
		at.add(keyword).
			set(idName, f.reference(launchTemplate, "id")).set(idName, settings[idKey]).
			set("version", f.reference(launchTemplate, "latest_version")).set("version", settings["Version"])
	})
}

// listOfMember makes a list of one setting of each object in a list.
func listOfMember(key, member, name string) rule {
	return custom(key, func(at cursor, value any) { at.set(name, members(value, member)) })
}

func members(list any, member string) []any {
	var values []any
	for _, settings := range objects(list) {
		values = append(values, settings[member])
	}
	return values
}

// keyValueBlocks makes a block of each object in a list. The provider requires a value, even an empty one.
func keyValueBlocks(key, keyword, keyKey, valueKey string, more ...rule) rule {
	return custom(key, func(at cursor, value any) {
		for _, settings := range objects(value) {
			text, _ := settings[valueKey].(string)
			b := at.add(keyword).force("key", settings[keyKey]).force("value", text)
			at.into(b, key).fill(settings, append(table{skipped(keyKey, valueKey)}, more...))
		}
	})
}

// suppressesDevice reports whether a block device mapping has NoDevice, which AWS writes as an empty string.
func suppressesDevice(mapping backend.Settings, key string) bool { return mapping[key] == "" }
