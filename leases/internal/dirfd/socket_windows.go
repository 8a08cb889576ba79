package dirfd

// ProbeSocket cannot tell here.
func (*Dir) ProbeSocket(_, _ string) Binding { return MaybeBound }
