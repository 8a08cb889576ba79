
# On a removal, dpkg passes "remove" and rpm a count of 0.
case $1 in
remove | 0)
	if policy_allows stop; then
		for_each_manager change_if_packaged stop
	fi
	;;
esac
