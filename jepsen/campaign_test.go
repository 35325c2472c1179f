package main

import (
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/trial"
)

func TestCampaignWithoutInstallsIsTooCalm(t *testing.T) {
	total := trial.Counts{Length: time.Hour, Activity: lab.Activity{Elections: 1, Snapshots: 1, DeletedSegments: 1}}
	if !tooCalm(total) {
		t.Error("an hour without an install passes")
	}
	total.Installs = 1
	if tooCalm(total) {
		t.Error("an hour with all kinds of activity fails")
	}
}
