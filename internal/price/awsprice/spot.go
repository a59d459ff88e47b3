package awsprice

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/poolwright/poolwright/internal/price"
)

// spot has the Spot prices of each zone.
type spot struct {
	client *ec2.Client
	about  price.Description
}

func newSpot(cfg aws.Config, options Options) (price.Source, error) {
	const name = "EC2's Spot price history"
	client := ec2.NewFromConfig(cfg)
	if err := options.checkEndpoint(client.Options().BaseEndpoint, name, "AWS_ENDPOINT_URL_EC2"); err != nil {
		return nil, err
	}
	// The caller is in the scope because a zone's name means another zone in another account.
	scope := fmt.Sprintf("aws spot %q %s %q", aws.ToString(client.Options().BaseEndpoint), cfg.Region, options.Caller)
	return &spot{client, price.Description{Name: name, Scope: scope, Caller: options.Caller}}, nil
}

// Describe implements price.Source.
func (s *spot) Describe() price.Description { return s.about }

// typesPerFilter is within EC2's 200 values in a call.
const typesPerFilter = 150

// Quotes implements price.Source.
func (s *spot) Quotes(ctx context.Context, machines []price.Machine, _ func()) (map[price.Machine]price.Quote, error) {
	if err := signIn(ctx, s.client.Options().Credentials); err != nil {
		return nil, err
	}
	quotes := map[price.Machine]price.Quote{}
	for some := range slices.Chunk(machines, typesPerFilter) {
		history, err := s.history(ctx, typesOf(some))
		if err != nil {
			return nil, explain("ec2:DescribeSpotPriceHistory", err)
		}
		// A zone's newest price comes last, and so stands.
		slices.SortStableFunc(history, func(a, b types.SpotPrice) int { return aws.ToTime(a.Timestamp).Compare(aws.ToTime(b.Timestamp)) })
		for _, m := range some {
			zones := map[string]float64{}
			for _, entry := range history {
				hourly, err := strconv.ParseFloat(aws.ToString(entry.SpotPrice), 64)
				if string(entry.InstanceType) == m.Type && err == nil && price.Plausible(hourly) {
					zones[aws.ToString(entry.AvailabilityZone)] = hourly
				}
			}
			if len(zones) > 0 {
				quotes[m] = price.Quote{Currency: currencyOf(m.Region), Zones: zones, Time: time.Now()}
			}
		}
	}
	return quotes, nil
}

// history starts now, for which EC2 gives the prices in force. It uses a filter, so that one unknown type cannot fail the call.
func (s *spot) history(ctx context.Context, instanceTypes []string) ([]types.SpotPrice, error) {
	input := &ec2.DescribeSpotPriceHistoryInput{
		StartTime:           new(time.Now()),
		ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"},
		Filters:             []types.Filter{{Name: new("instance-type"), Values: instanceTypes}},
	}
	var history []types.SpotPrice
	for range maxPages {
		page, err := s.client.DescribeSpotPriceHistory(ctx, input)
		if err != nil {
			return nil, err
		}
		history = append(history, page.SpotPriceHistory...)
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return history, nil
		}
	}
	return nil, errEndless
}
