package report

// Suite is the certification that a report's runs belong to.
type Suite struct {
	Name    string `json:"name"`
	Summary string `json:"summary,omitzero"`
	// Service marks the scenarios that `skewproxy test` chose for a service. Its cases have no Grade.
	Service bool `json:"service,omitzero"`
	// Shards is how many shards the suite was spread over, and Present lists
	// those, from 1, that this report holds.
	Shards  int   `json:"shards"`
	Present []int `json:"present"`
	// Repeat is how many runs each case gets.
	Repeat int `json:"repeat"`
	// Omitted is how many of the suite's cases were not asked for.
	Omitted int `json:"omitted,omitzero"`
	// Cases lists the controls and then every case, those of other shards too.
	Cases []CaseResult `json:"cases"`
}

// Case says which case of its suite a run is.
type Case struct {
	Name string `json:"name"`
}

// CaseResult is a case of a suite, and what came of its runs.
type CaseResult struct {
	Name   string `json:"name"`
	Grade  Grade  `json:"grade,omitzero"`
	Reason string `json:"reason,omitzero"`
	Expect string `json:"expect,omitzero"`
	// Role is the driver's role, which ties the case to its controls.
	Role string `json:"role,omitzero"`
	// Shard is the shard that runs it. Every shard runs the controls.
	Shard int `json:"shard,omitzero"`
	// Known is the case's entry in the known-failures file.
	Known string `json:"known,omitzero"`

	Status Status `json:"status"`
	// Detail is the cause of any status but a pass.
	Detail string `json:"detail,omitzero"`
}

// Grade is how strongly a protocol's documentation asks for a behaviour.
type Grade string

// The grades.
const (
	Control Grade = "control"
	Must    Grade = "must"
	Should  Grade = "should"
)

// Choices lists the grades that a suite may give a case.
func (Grade) Choices() []string { return []string{string(Must), string(Should)} }

// Status is what came of a case.
type Status string

// The statuses.
const (
	StatusPass         Status = "pass"
	StatusFail         Status = "fail"
	StatusFlaky        Status = "flaky"           // some runs passed and some failed
	StatusKnown        Status = "known-failure"   // it failed, as the known-failures file says
	StatusStale        Status = "unexpected-pass" // it passed, though that file lists it
	StatusUnsupported  Status = "unsupported"
	StatusInconclusive Status = "inconclusive"
	StatusBroken       Status = "broken" // the driver broke the contract, or failed a control
	StatusNotRun       Status = "not-run"
	StatusElsewhere    Status = "other-shard" // in one shard's own report
	StatusLeftOut      Status = "left-out"    // it does not apply to the service, and Detail says why
)
