package launch

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/poolwright/poolwright/internal/lists"
)

func (l *Launch) overlayNetwork(d *Data) {
	a := l.Pool.Spec.AWS()
	groups := IDs(a.SecurityGroups)
	// Start from a plain primary interface, with whatever else was set on it.
	primary := primaryInterface(d)
	others := l.keptInterfaces(d, primary)
	primary.DeviceIndex, primary.NetworkCardIndex, primary.DeleteOnTermination = nil, nil, nil
	primary.Groups, primary.InterfaceType, primary.AssociatePublicIpAddress = nil, nil, a.PublicIP
	d.SecurityGroups, d.SecurityGroupIds, d.NetworkInterfaces = nil, nil, nil
	if !a.EFA && len(others) == 0 && same(primary, networkInterface{}) {
		d.SecurityGroupIds = groups
		return
	}
	// Once there is an interface, EC2 takes security groups only inside it.
	primary.DeviceIndex, primary.DeleteOnTermination, primary.Groups = aws.Int32(0), aws.Bool(true), groups
	if a.EFA {
		primary.InterfaceType = aws.String("efa")
	}
	d.NetworkInterfaces = append([]networkInterface{primary}, others...)
	for card := int32(1); card < l.efaInterfaces(); card++ {
		if device, needed := efaSlot(others, card); needed {
			d.NetworkInterfaces = append(d.NetworkInterfaces, networkInterface{
				NetworkCardIndex: &card, DeviceIndex: &device, InterfaceType: aws.String("efa"),
				Groups: groups, DeleteOnTermination: aws.Bool(true),
			})
		}
	}
}

// keptInterfaces returns the further interfaces that someone else gave the template, and that the pool can still have.
func (l *Launch) keptInterfaces(d *Data, primary networkInterface) []networkInterface {
	var kept []networkInterface
	for _, nic := range d.NetworkInterfaces {
		if isPrimary(nic) || isEFA(nic) || (isEFAOnly(nic) && !l.keepsEFAOnly(nic, primary)) {
			continue
		}
		// Adapters reach each other through the pool's groups, so one that had those follows them.
		if isEFAOnly(nic) && slices.Equal(lists.Sorted(nic.Groups), lists.Sorted(primary.Groups)) {
			nic.Groups = IDs(l.Pool.Spec.AWS().SecurityGroups)
		}
		kept = append(kept, nic)
	}
	return kept
}

// keepsEFAOnly is false once efa is turned off, the machine types lack the interface's card, or the primary interface takes its place.
func (l *Launch) keepsEFAOnly(nic, oldPrimary networkInterface) bool {
	if !l.Pool.Spec.AWS().EFA {
		return !isEFA(oldPrimary)
	}
	card := aws.ToInt32(nic.NetworkCardIndex)
	return card < l.efaInterfaces() && (card > 0 || isEFA(oldPrimary))
}

// efaSlot returns a free device index for an adapter on a card, and false if the card has an adapter already.
func efaSlot(nics []networkInterface, card int32) (device int32, needed bool) {
	var taken []int32
	for _, nic := range nics {
		if aws.ToInt32(nic.NetworkCardIndex) != card {
			continue
		}
		if isEFAOnly(nic) {
			return 0, false
		}
		taken = append(taken, aws.ToInt32(nic.DeviceIndex))
	}
	if !slices.Contains(taken, 1) {
		return 1, true
	}
	for slices.Contains(taken, device) {
		device++
	}
	return device, true
}

// primaryInterface is zero if the template leaves it to EC2.
func primaryInterface(d *Data) networkInterface {
	if i := slices.IndexFunc(d.NetworkInterfaces, isPrimary); i >= 0 {
		return d.NetworkInterfaces[i]
	}
	return networkInterface{}
}

func isPrimary(nic networkInterface) bool {
	return aws.ToInt32(nic.DeviceIndex) == 0 && aws.ToInt32(nic.NetworkCardIndex) == 0
}

func isEFA(nic networkInterface) bool { return aws.ToString(nic.InterfaceType) == "efa" }

// isEFAOnly reports an adapter with no IP address.
func isEFAOnly(nic networkInterface) bool { return aws.ToString(nic.InterfaceType) == "efa-only" }
