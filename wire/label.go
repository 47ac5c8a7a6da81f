package wire

// Label names one of e's items for a reader: "orders #1", "events/3" or "orders".
func (e *Event) Label(item *Item) string {
	label := e.EntityOf(item)
	if item.Partition != "" {
		label += "/" + item.Partition
	}
	if item.Message != "" {
		label += " #" + item.Message
	}
	return label
}
