#!/bin/sh
# The cohort of ../plink, and imputed.vcf, in the other formats. Made with PLINK v2.00a3.5.
set -e
cd "$(dirname "$0")"
for format in "--export vcf bgz" "--export bcf" "--export bgen-1.2" "--make-pgen"; do
    plink2 --bfile ../plink/cohort $format --out cohort
done
plink2 --bfile ../plink/cohort --export bgen-1.1 ref-first --out old
plink2 --vcf imputed.vcf dosage=DS --vcf-half-call m --make-pgen --out imputed
plink2 --pfile imputed --export bgen-1.2 --out imputed
plink2 --vcf awkward.vcf --vcf-half-call m --make-pgen --out awkward
rm ./*.log
