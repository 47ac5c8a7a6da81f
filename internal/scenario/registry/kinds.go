package registry

// BrokerChoice is the options of a protocol that has several kinds of local broker. Its key type names one.
type BrokerChoice interface {
	// Kinds lists the kinds, with the default first.
	Kinds() []string
	// Override picks a kind, whatever type says. Call it before decoding.
	Override(kind string)
}

// BrokerKinds gives the protocol of each kind of local broker that can be chosen.
func BrokerKinds() map[string]string {
	protocols := map[string]string{}
	for _, entry := range entries {
		if entry.Broker == nil {
			continue
		}
		if choice, ok := entry.Broker().(BrokerChoice); ok {
			for _, kind := range choice.Kinds() {
				protocols[kind] = entry.Name
			}
		}
	}
	return protocols
}
