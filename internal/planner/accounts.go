package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/claim"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
)

// Credentials are part of an identity, since two accounts may each have a pool of the same name. But different
// credentials may also lead to one account, and only the cloud can tell. This file asks it where that matters.

// namesakes holds the files' documents by their identity without credentials.
type namesakes map[v1.Identity][]v1.Object

func newNamesakes(objects []v1.Object) namesakes {
	all := namesakes{}
	for _, object := range objects {
		key := object.Identity().WithoutCredentials()
		all[key] = append(all[key], object)
	}
	return all
}

func (all namesakes) of(id v1.Identity) []v1.Object { return all[id.WithoutCredentials()] }

func (all namesakes) has(id v1.Identity) bool {
	return slices.ContainsFunc(all.of(id), func(o v1.Object) bool { return o.Identity() == id })
}

// name adds the account to the name of a pool that has a namesake, as --pool takes it.
func (all namesakes) name(id v1.Identity) string {
	if slices.ContainsFunc(all.of(id), func(o v1.Object) bool { return o.Identity() != id }) {
		return id.String() + "@" + id.Credentials.Label()
	}
	return id.String()
}

// CredentialsError is a failure to sign in with what a document names. It is no v1.Fault, since it may pass with no edit.
type CredentialsError struct {
	Object v1.Object
	Path   v1.Path
	Err    error
}

func (e *CredentialsError) Error() string { return e.Err.Error() }

func (e *CredentialsError) Unwrap() error { return e.Err }

// inAccountOf says which of a place's pools an error is about, if they name credentials of their own.
func inAccountOf(docs []v1.Object, err error) error {
	id := docs[0].Identity()
	if id.Credentials == (v1.Credentials{}) {
		return err
	}
	err = backend.TrimSDKPrefix(err)
	if signIn, ok := errors.AsType[backend.SignInError](err); ok && signIn.CredentialsField() != "" {
		err = &CredentialsError{docs[0], v1.Path{"spec", string(id.Backend), signIn.CredentialsField()}, err}
	}
	return fmt.Errorf("%s: %w", poolFlag.list(docs), err)
}

// accountOf returns the ID of a document's account, or "" if its credentials do not choose that.
func (p *Planner) accountOf(ctx context.Context, doc v1.Object) (_ string, err error) {
	pool, ok := doc.(*v1.WorkerPool)
	place := doc.Identity().Place
	switch {
	case !ok || place.Account != "":
		return "", nil
	case place.Credentials.RoleARN != "":
		return place.Credentials.RoleAccount(), nil
	case pool.Spec.Locator().AWSAccountID != "":
		return pool.Spec.Locator().AWSAccountID, nil
	}
	reader := p.readers[place]
	if reader == nil {
		reader, err = p.open(place)
	}
	account := ""
	if accounts, ok := reader.(backend.AccountReader); ok && err == nil {
		account, err = accounts.Account(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("the account of %s, which %s uses, is not known, since it has no accountID and %w",
			place.Credentials, doc.Identity(), backend.TrimSDKPrefix(err))
	}
	return account, nil
}

// SameAccount reports whether the credentials of two documents lead to one account.
func (p *Planner) SameAccount(ctx context.Context, a, b v1.Object) (bool, error) {
	if a.Identity().Credentials == b.Identity().Credentials {
		return true, nil
	}
	first, firstErr := p.accountOf(ctx, a)
	second, secondErr := p.accountOf(ctx, b)
	return first == second, errors.Join(firstErr, secondErr)
}

// knownApart reports whether two documents are sure to be in different accounts.
func (p *Planner) knownApart(ctx context.Context, a, b v1.Object) bool {
	if a.Identity().Account != "" || b.Identity().Account != "" {
		return false
	}
	same, err := p.SameAccount(ctx, a, b)
	return !same && err == nil
}

// checkAccounts finds the conflicts that the loader cannot: those between documents whose credentials differ, and lead to one account.
func (p *Planner) checkAccounts(ctx context.Context) error {
	if p.request.Claims || !p.namesCredentials() {
		return nil // A controller takes its resources to be in one account, and has looked for conflicts on that footing.
	}
	users := map[sharedName][]v1.Object{}
	for _, doc := range p.selected {
		for _, name := range namesOf(doc) {
			others := users[name]
			if name.what == samePool && name.id != doc.Identity().WithoutCredentials() && !p.request.Rollback {
				others = slices.Concat(others, p.inFiles.of(name.id)) // What it replaces would be deleted, selected or not.
			}
			for _, other := range others {
				if other.Identity().Credentials == doc.Identity().Credentials {
					continue
				}
				if same, err := p.SameAccount(ctx, doc, other); err != nil {
					return About(doc, err)
				} else if same {
					return About(doc, fmt.Errorf("it is about the same %s in the cloud as %s, since %s and %s lead to one account; %s",
						name.what, other.Identity(), doc.Identity().Credentials, other.Identity().Credentials, conflictFixes[name.what]))
				}
			}
			users[name] = append(users[name], doc)
		}
	}
	return nil
}

func (p *Planner) namesCredentials() bool {
	return slices.ContainsFunc(p.request.Objects, func(o v1.Object) bool { return o.Identity().Credentials != v1.Credentials{} })
}

// sharedName is one that only one document of an account may use.
type sharedName struct {
	what string
	id   v1.Identity
}

const (
	samePool     = "resource"
	sameName     = "name"
	sameTemplate = "launch template"
)

var conflictFixes = map[string]string{
	samePool:     "remove one of the two documents, or correct its credentials",
	sameName:     "give each its own cloudName",
	sameTemplate: "give each its own launchTemplate.name",
}

func namesOf(doc v1.Object) []sharedName {
	var names []sharedName
	for _, id := range claim.Identities(doc) {
		names = append(names, sharedName{samePool, id.WithoutCredentials()})
	}
	id := doc.Identity().WithoutCredentials()
	names = append(names, sharedName{sameName, id.InCloud(doc.Claim().CloudName)})
	if pool, ok := doc.(*v1.WorkerPool); ok && pool.Spec.Traits().UsesLaunchTemplate && !pool.Spec.AWS().LaunchTemplate.External() {
		names = append(names, sharedName{sameTemplate, v1.Identity{Place: v1.Place{Location: id.Location}, Name: pool.TemplateName()}})
	}
	return names
}

// checkNamesakesApart refuses two accounts' pools of one name in one Kubernetes cluster. They would share their record and their nodes' label.
func checkNamesakesApart(matches []*match) error {
	type key struct {
		id      v1.Identity
		cluster string
	}
	first := map[key]*match{}
	for _, m := range matches {
		id := m.doc.Identity()
		at := key{id.WithoutCredentials(), m.cluster.ID}
		if other := first[at]; other != nil && at.cluster != "" {
			return About(m.doc, fmt.Errorf("it is the name of a pool under %s and of another under %s, and both would use the cluster %s; "+
				"give each its spec.kubeContext, or choose one, as with --pool %s@%s",
				other.doc.Identity().Credentials, id.Credentials, m.cluster.name, id, id.Credentials.Label()))
		}
		first[at] = m
	}
	return nil
}

// checkClusterAccounts refuses to create or change a pool in an account that its cluster is not in. A file that has
// lost its credentials would otherwise make a second pool, or change another account's of the same name.
func (p *Planner) checkClusterAccounts(ctx context.Context, ops []*Operation) error {
	severalAccounts := p.namesCredentials()
	return parallel.Each(ops, func(op *Operation) error {
		id, c := op.Doc.Identity(), op.Cluster
		reader, ok := p.readers[id.Place].(backend.AccountReader)
		if !ok || !op.accountInDoubt(severalAccounts) {
			return nil
		}
		why, err := reader.ClusterElsewhere(ctx, op.Doc.(*v1.WorkerPool), c.Client.Server, c.nodes)
		if why == "" {
			return About(op.Doc, err)
		}
		refusal := fmt.Errorf("in the account of %s, and the cluster %s is not in that account: %s; "+
			"check profile, roleARN and kubeContext, or set accountID if that account is meant", id.Credentials, c.name, why)
		if op.Action == plan.Create {
			return About(op.Doc, fmt.Errorf("it would be created %w", refusal))
		}
		refusal = fmt.Errorf("this pool is %w", refusal)
		op.Refusal, op.Notes = errors.Join(op.Refusal, refusal), append(op.Notes, "this cannot be applied: "+refusal.Error())
		return nil
	})
}

// accountInDoubt reports a change to a pool whose cluster is known, and that nothing ties to its account.
func (op *Operation) accountInDoubt(severalAccounts bool) bool {
	c, named := op.Cluster, op.Spec().KubeContext != ""
	switch {
	// The machines in a snapshot may all have gone since.
	case op.Action == plan.None || c.Err != nil || c.stored || op.Spec().Locator().AWSAccountID != "":
		return false
	case op.Action != plan.Create:
		return named && len(c.nodeNames(op.AllInstances())) == 0
	default:
		// The current context may be any cluster at all, and a new pool needs none. It counts if it has this pool's nodes already.
		isOwn := func(node *corev1.Node) bool { return node.Labels[v1.PoolLabel] == op.Doc.Identity().Name }
		return named || severalAccounts || (!op.NoDrain && slices.ContainsFunc(c.nodes, isOwn))
	}
}

// withoutNamedElsewhere drops the deletions of pools that a document outside the selection reaches by other credentials.
func (p *Planner) withoutNamedElsewhere(ctx context.Context, deletions []*match) ([]*match, error) {
	outside := map[v1.Identity][]v1.Object{}
	for _, doc := range p.request.Objects {
		if !slices.Contains(p.selected, doc) {
			for _, id := range claim.Identities(doc) {
				outside[id.WithoutCredentials()] = append(outside[id.WithoutCredentials()], doc)
			}
		}
	}
	var errs []error
	deletions = slices.DeleteFunc(deletions, func(m *match) bool {
		return slices.ContainsFunc(outside[m.doc.Identity().WithoutCredentials()], func(doc v1.Object) bool {
			same, err := p.SameAccount(ctx, m.doc, doc)
			errs = append(errs, About(m.doc, err))
			return same
		})
	})
	return deletions, errors.Join(errs...)
}
