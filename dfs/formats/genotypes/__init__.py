"""Genotypes in the files of PLINK 1 and 2, VCF, BCF and BGEN. `cohort.py` has all that they share."""
